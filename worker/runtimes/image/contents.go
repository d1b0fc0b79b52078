package image

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// contents are the parts of one image, yet to be read. Layers go from the lowest up.
type contents struct {
	config opener
	layers []opener
}

type opener func() (io.ReadCloser, error)

// document reads a manifest or a config.
func (open opener) document() ([]byte, error) {
	const maxMiB = 16
	stream, err := open()
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	document, err := io.ReadAll(io.LimitReader(stream, maxMiB<<20+1))
	if len(document) > maxMiB<<20 {
		return nil, fmt.Errorf("a manifest or config is over %d MiB", maxMiB)
	}
	return document, err
}

// unpack fills the empty folder root, and returns the image's environment.
func (c *contents) unpack(ctx context.Context, root string, most limits) ([]string, error) {
	config, err := c.readConfig()
	if err != nil {
		return nil, err
	}
	disk, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer disk.Close()
	files := newTree(disk, most)
	for i, layer := range c.layers {
		if err := applyLayer(ctx, files, layer, config.RootFS.DiffIDs[i]); err != nil {
			return nil, fmt.Errorf("layer %d of %d: %w", i+1, len(c.layers), err)
		}
	}
	return config.Config.Env, files.finish(files.top)
}

func (c *contents) readConfig() (config v1.ConfigFile, _ error) {
	document, err := c.config.document()
	if err == nil {
		err = json.Unmarshal(document, &config)
	}
	switch platform := config.OS + "/" + config.Architecture; {
	case err != nil:
		return config, fmt.Errorf("reading its config: %w", err)
	case platform != thisPlatform:
		return config, fmt.Errorf("it is for %q, and this machine is %s", platform, thisPlatform)
	case len(config.RootFS.DiffIDs) != len(c.layers):
		return config, fmt.Errorf("it has %d layers, but its config lists %d", len(c.layers), len(config.RootFS.DiffIDs))
	}
	return config, nil
}

// applyLayer knows only at the end whether the layer is genuine. Until then the tree is nobody's root.
func applyLayer(ctx context.Context, files *tree, open opener, want v1.Hash) error {
	stream, err := open()
	if err != nil {
		return err
	}
	defer stream.Close()
	plain, err := decompress(stream, files.spent.most)
	if err != nil {
		return err
	}
	defer plain.Close()
	checked := newDigester(ctx, plain)
	files.layer++
	if err := eachEntry(checked, &files.spent, files.apply); err != nil {
		return err
	}
	actual, err := checked.finish()
	if err == nil && actual != want.String() {
		return fmt.Errorf("its digest is %s, but the image's config says %s", actual, want)
	}
	return err
}
