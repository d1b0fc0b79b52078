package image

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// A tarball is an image in a file. The file is read once, so what is used is what was checked.
type tarball struct {
	path, digest string
	// copies are the members' paths on disk, by name, and links are the names that stand for others.
	copies, links map[string]string
}

// tellDigest returns the error for a tarball that is not pinned.
func (t *tarball) tellDigest(ctx context.Context) error {
	actual, err := t.scan(ctx, func(io.Reader) {})
	if err != nil {
		return err
	}
	return fmt.Errorf("a tarball must be pinned: if you trust this one, set its digest to %s", actual)
}

// scan shows the file to read, and returns the digest of all of it.
func (t *tarball) scan(ctx context.Context, read func(io.Reader)) (string, error) {
	if info, err := os.Stat(t.path); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a file")
	}
	file, err := os.Open(t.path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	stream := newDigester(ctx, file)
	read(stream)
	return stream.finish()
}

func (t *tarball) find(ctx context.Context, scratch string, most limits) (*contents, error) {
	var copyErr error
	actual, err := t.scan(ctx, func(file io.Reader) { copyErr = t.copyMembers(file, scratch, most) })
	switch {
	case err != nil:
		return nil, err
	case actual != t.digest:
		return nil, fmt.Errorf("its digest is %s, not %s: if you trust the file, set that", actual, t.digest)
	case copyErr != nil:
		return nil, fmt.Errorf("reading it as a tar archive: %w", copyErr)
	}
	if _, found := t.copies["/manifest.json"]; found {
		return t.findSaved()
	}
	index, err := t.member("index.json").document()
	if err != nil {
		return nil, fmt.Errorf("it is neither an OCI archive nor from docker save (docker export makes no image): %w", err)
	}
	return resolve(ctx, t, index)
}

// findSaved reads the format of docker save.
func (t *tarball) findSaved() (*contents, error) {
	document, err := t.member("manifest.json").document()
	if err != nil {
		return nil, err
	}
	var images []struct {
		Config string
		Layers []string
	}
	switch err := json.Unmarshal(document, &images); {
	case err != nil:
		return nil, fmt.Errorf("reading manifest.json: %w", err)
	case len(images) == 0:
		return nil, errors.New("its manifest.json lists no image")
	case len(images) > 1:
		return nil, errSeveralImages
	}
	found := &contents{config: t.member(images[0].Config)}
	for _, layer := range images[0].Layers {
		found.layers = append(found.layers, t.member(layer))
	}
	return found, nil
}

// copyMembers numbers the copies, so that no name from the archive reaches the file system.
func (t *tarball) copyMembers(file io.Reader, scratch string, most limits) error {
	plain, err := decompress(file, most)
	if err != nil {
		return err
	}
	defer plain.Close()
	t.copies, t.links = map[string]string{}, map[string]string{}
	spent := &budget{most: most}
	return eachEntry(plain, spent, func(name string, header *tar.Header, body io.Reader) error {
		switch header.Typeflag {
		case tar.TypeSymlink: // This is how docker save writes a layer that it has written already.
			t.links[name] = path.Join(path.Dir(name), header.Linkname) //nolint:gosec // It is only a key of copies.
		case tar.TypeLink:
			t.links[name] = path.Clean("/" + header.Linkname)
		case tar.TypeReg, tar.TypeGNUSparse:
			t.copies[name] = filepath.Join(scratch, strconv.Itoa(spent.entries))
			copied, err := os.Create(t.copies[name])
			if err != nil {
				return err
			}
			_, err = io.Copy(copied, body)
			return errors.Join(err, copied.Close())
		}
		return nil
	})
}

func (t *tarball) member(name string) opener {
	name = path.Join("/", name)
	if target, found := t.links[name]; found {
		name = target
	}
	return func() (io.ReadCloser, error) {
		copied, found := t.copies[name]
		if !found {
			return nil, fmt.Errorf("the tarball has no %q", name[1:])
		}
		return os.Open(copied)
	}
}

func (t *tarball) manifest(_ context.Context, digest string) ([]byte, error) {
	return t.member(blobName(digest)).document()
}

func (t *tarball) blob(_ context.Context, descriptor v1.Descriptor) (io.ReadCloser, error) {
	return t.member(blobName(descriptor.Digest.String()))()
}

func blobName(digest string) string { return "blobs/" + strings.Replace(digest, ":", "/", 1) }
