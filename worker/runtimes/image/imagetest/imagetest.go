// Package imagetest builds small images for tests, and serves them from a registry on loopback.
package imagetest

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/stretchr/testify/require"
)

// An Entry is a member of a tar archive. Its size is that of Body.
type Entry struct {
	tar.Header
	Body string
}

// File is a plain file.
func File(path, body string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeReg, Name: path, Mode: 0o644}, Body: body}
}

// Symlink is a symbolic link.
func Symlink(path, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: path, Linkname: target}}
}

// A Layer is a tar archive's entries, in order.
type Layer []Entry

// Tar is the layer, not compressed.
func (l Layer) Tar(t require.TestingT) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, entry := range l {
		entry.Size = int64(len(entry.Body))
		require.NoError(t, writer.WriteHeader(&entry.Header))
		_, err := io.WriteString(writer, entry.Body)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return archive.Bytes()
}

// Programs holds programs of this host's, such as /bin/sh, and the libraries that they load, each
// at the path that it has here.
func Programs(t *testing.T, paths ...string) (layer Layer) {
	t.Helper()
	for _, program := range paths {
		libraries, _ := exec.CommandContext(t.Context(), "ldd", program).Output() // It fails for a static program.
		for _, path := range append(strings.Fields(string(libraries)), program) {
			if filepath.IsAbs(path) {
				body, err := os.ReadFile(path)
				require.NoError(t, err)
				entry := File(path[1:], string(body))
				entry.Mode = 0o755
				layer = append(layer, entry)
			}
		}
	}
	return layer
}

// Build makes an image for this machine.
func Build(t *testing.T, env []string, layers ...Layer) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Config: v1.Config{Env: env}, RootFS: v1.RootFS{Type: "layers"},
	})
	require.NoError(t, err)
	for _, entries := range layers {
		archive := entries.Tar(t)
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil })
		require.NoError(t, err)
		image, err = mutate.AppendLayers(image, layer)
		require.NoError(t, err)
	}
	return image
}

// An Artifact is an image or an index.
type Artifact interface {
	remote.Taggable
	Digest() (v1.Hash, error)
}

// Serve starts a registry that lasts as long as the test, and returns the artifact's pinned
// reference. The wrappers stand between that registry and whoever pulls.
func Serve(t *testing.T, artifact Artifact, wrappers ...func(http.Handler) http.Handler) string {
	t.Helper()
	digest, err := artifact.Digest()
	require.NoError(t, err)
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	listen := func() string {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		return server.Listener.Addr().String() + "/test/image@" + digest.String()
	}
	direct, err := name.NewDigest(listen())
	require.NoError(t, err)
	require.NoError(t, remote.Push(direct, artifact, remote.WithContext(t.Context())))
	for _, wrap := range wrappers {
		handler = wrap(handler)
	}
	return listen()
}

// Save writes the image as docker save would, and returns the file's path and digest.
func Save(t *testing.T, image v1.Image) (path, digest string) {
	t.Helper()
	var archive bytes.Buffer
	require.NoError(t, tarball.Write(name.MustParseReference("localhost/test/image:latest"), image, &archive))
	path = filepath.Join(t.TempDir(), "image.tar")
	require.NoError(t, os.WriteFile(path, archive.Bytes(), 0o600))
	return path, fmt.Sprintf("sha256:%x", sha256.Sum256(archive.Bytes()))
}
