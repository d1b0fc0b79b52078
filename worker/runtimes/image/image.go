// Package image owns turning an OCI image into a folder that can be a job's root: fetching it from
// a registry or a tarball, verifying it, unpacking it, and keeping it for the next start.
package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

// A Source says where an image is. It has a Reference or a Tarball.
type Source struct {
	// Reference is registry/repository@sha256:hex. A tag before the @ is ignored.
	Reference string
	// Username and Password are for the registry. No other credentials are looked for.
	Username, Password string

	// Tarball is the path of an OCI archive or of what docker save wrote, compressed or not.
	Tarball string
	// Digest is that of the Tarball's bytes, as sha256:hex.
	Digest string
}

// An Image is unpacked, and must not be changed.
type Image struct {
	// Root is readable throughout by any uid, but lies in a folder that only this user may enter.
	// Its symbolic links are the image's own: followed on the host, they may lead anywhere.
	Root string
	// Digest is the one that the Source pinned.
	Digest string
	// Env holds NAME=value.
	Env []string
}

// Unpack returns the image from cacheDir, having put it there if need be. Processes of one user may
// share a cacheDir. An image that is there already needs neither its registry nor its tarball.
func Unpack(ctx context.Context, source Source, cacheDir string) (Image, error) {
	unpacked, err := source.unpack(ctx, cacheDir, limits{bytes: 64 << 30, entries: 2_000_000})
	if err != nil {
		return Image{}, fmt.Errorf("image %q: %w", cmp.Or(source.Reference, source.Tarball), err)
	}
	return unpacked, nil
}

// An origin is a registry or a tarball.
type origin interface {
	// find returns the image for this machine. It may keep files in the folder scratch.
	find(ctx context.Context, scratch string, most limits) (*contents, error)
}

func (s Source) unpack(ctx context.Context, cacheDir string, most limits) (Image, error) {
	from, digest, err := s.origin(ctx)
	if err != nil {
		return Image{}, err
	}
	return cached(ctx, cacheDir, digest, func(root, scratch string) ([]string, error) {
		found, err := from.find(ctx, scratch, most)
		if err != nil {
			return nil, err
		}
		return found.unpack(ctx, root, most)
	})
}

func (s Source) origin(ctx context.Context) (_ origin, digest string, err error) {
	switch {
	case (s.Reference == "") == (s.Tarball == ""):
		return nil, "", errors.New("give either a registry reference or a tarball")
	case s.Tarball != "" && s.Username+s.Password != "":
		return nil, "", errors.New("a tarball takes no username or password")
	case s.Tarball != "":
		archive := &tarball{path: s.Tarball, digest: "sha256:" + strings.TrimPrefix(strings.ToLower(s.Digest), "sha256:")}
		if !isDigest(archive.digest) {
			return nil, "", archive.tellDigest(ctx)
		}
		return archive, archive.digest, nil
	case s.Digest != "":
		return nil, "", errors.New("a reference carries its own digest: write it as repository@sha256:HEX")
	}
	remote, err := newRegistry(s)
	if err != nil {
		return nil, "", err
	}
	return remote, remote.pinned.DigestStr(), nil
}

func isDigest(text string) bool {
	hex, found := strings.CutPrefix(text, "sha256:")
	return found && len(hex) == 64 && strings.Trim(hex, "0123456789abcdef") == ""
}
