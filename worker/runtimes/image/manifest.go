package image

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const thisPlatform = "linux/" + runtime.GOARCH

var errSeveralImages = errors.New("it holds several images: save only the one to run")

// A store has manifests and blobs by digest.
type store interface {
	manifest(ctx context.Context, digest string) ([]byte, error)
	blob(ctx context.Context, descriptor v1.Descriptor) (io.ReadCloser, error)
}

// resolve goes from an index or a manifest to the image for this machine.
func resolve(ctx context.Context, from store, document []byte) (*contents, error) {
	const maxNesting = 8
	for range maxNesting {
		// Media types are optional in both, so the members tell them apart.
		var either struct {
			v1.Manifest
			Manifests []v1.Descriptor
		}
		if err := json.Unmarshal(document, &either); err != nil {
			return nil, fmt.Errorf("reading a manifest: %w", err)
		}
		if len(either.Manifests) == 0 {
			return contentsOf(ctx, from, either.Manifest)
		}
		chosen, err := choose(either.Manifests)
		if err != nil {
			return nil, err
		}
		if document, err = from.manifest(ctx, chosen.String()); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("its indexes are nested more than %d deep", maxNesting)
}

func contentsOf(ctx context.Context, from store, manifest v1.Manifest) (*contents, error) {
	if !manifest.Config.MediaType.IsConfig() {
		return nil, fmt.Errorf("it is not an OCI or Docker schema 2 image: its config is of type %q", manifest.Config.MediaType)
	}
	open := func(descriptor v1.Descriptor) opener {
		return func() (io.ReadCloser, error) { return from.blob(ctx, descriptor) }
	}
	found := &contents{config: open(manifest.Config)}
	for _, layer := range manifest.Layers {
		found.layers = append(found.layers, open(layer))
	}
	return found, nil
}

// choose takes an index's first entry for this machine, or else its only one that names no platform.
func choose(entries []v1.Descriptor) (v1.Hash, error) {
	var unmarked []v1.Hash
	var others []string
	for _, entry := range entries {
		switch {
		case entry.Platform == nil:
			unmarked = append(unmarked, entry.Digest)
		case runsHere(*entry.Platform):
			return entry.Digest, nil
		default:
			others = append(others, entry.Platform.String())
		}
	}
	switch unmarked = slices.Compact(unmarked); len(unmarked) { // An image is listed once for each tag.
	case 0:
		return v1.Hash{}, fmt.Errorf("it has nothing for %s, only for %q", thisPlatform, others)
	case 1:
		return unmarked[0], nil
	}
	return v1.Hash{}, errSeveralImages
}

// runsHere passes over variants, such as amd64/v3, that need more than every such processor has.
func runsHere(platform v1.Platform) bool {
	return platform.OS+"/"+platform.Architecture == thisPlatform && slices.Contains([]string{"", "v1", "v8"}, platform.Variant)
}
