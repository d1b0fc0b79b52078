package image

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/worker/runtimes/image/imagetest"
)

func pin(t *testing.T, archive []byte) Source {
	t.Helper()
	source := Source{Tarball: filepath.Join(t.TempDir(), "image"), Digest: fmt.Sprintf("sha256:%x", sha256.Sum256(archive))}
	require.NoError(t, os.WriteFile(source.Tarball, archive, 0o600))
	return source
}

func gzipped(t *testing.T, plain []byte) []byte {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write(plain)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return packed.Bytes()
}

// saved is the older layout of docker save, with plain layers and a link for one that repeats.
func saved(t *testing.T, change func(*v1.ConfigFile)) layer {
	t.Helper()
	files := parse("p=" + thisPlatform).Tar(t)
	digest, _, err := v1.SHA256(bytes.NewReader(files))
	require.NoError(t, err)
	config := v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{DiffIDs: []v1.Hash{digest, digest}}}
	change(&config)
	encoded, err := json.Marshal(config)
	require.NoError(t, err)
	return append(parse(`2/layer.tar->../1/layer.tar ./manifest.json=[{"Config":"c.json","Layers":["1/layer.tar","2/layer.tar"]}]`),
		imagetest.File("1/layer.tar", string(files)), imagetest.File("c.json", string(encoded)))
}

func ociArchive(t *testing.T, entries ...mutate.Appendable) []byte {
	t.Helper()
	var index v1.ImageIndex = empty.Index
	for _, entry := range entries {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: entry})
	}
	dir := t.TempDir()
	_, err := layout.Write(dir, index)
	require.NoError(t, err)
	blobs, err := filepath.Glob(dir + "/blobs/*/*")
	require.NoError(t, err)
	var archive layer
	for _, path := range append(blobs, dir+"/index.json") {
		body, err := os.ReadFile(path)
		require.NoError(t, err)
		archive = append(archive, imagetest.File("."+strings.TrimPrefix(path, dir), string(body)))
	}
	return archive.Tar(t)
}

func TestEveryKindOfTarballGivesTheSameRoot(t *testing.T) {
	t.Parallel()
	built := imagetest.Build(t, nil, parse("gone=1"), parse(".wh.gone p="+thisPlatform))
	path, digest := imagetest.Save(t, built)
	older, nested := saved(t, func(*v1.ConfigFile) {}).Tar(t), ociArchive(t, indexOf(t, "linux/mips", thisPlatform))
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	require.NoError(t, err)
	for name, source := range map[string]Source{
		"docker save":          {Tarball: path, Digest: digest},
		"digest as bare hex":   {Tarball: path, Digest: strings.ToUpper(digest[len("sha256:"):])},
		"older docker save":    pin(t, older),
		"gzipped":              pin(t, gzipped(t, older)),
		"OCI with two tags":    pin(t, ociArchive(t, built, built)),
		"OCI index, with zstd": pin(t, encoder.EncodeAll(nested, nil)),
	} {
		unpacked, err := Unpack(t.Context(), source, t.TempDir())
		require.NoError(t, err, name)
		require.Equal(t, "p="+thisPlatform, describe(t, unpacked.Root), name)
	}
}

func TestAMissingOrWrongDigestIsAnsweredWithTheRightOne(t *testing.T) {
	t.Parallel()
	path, digest := imagetest.Save(t, imagetest.Build(t, nil, parse("a=1")))
	for _, given := range []string{"", "sha256:short", someDigest} {
		_, err := Unpack(t.Context(), Source{Tarball: path, Digest: given}, t.TempDir())
		require.ErrorContains(t, err, digest)
	}
}

func TestATarballThatIsNotOneImageIsRefused(t *testing.T) {
	t.Parallel()
	whole := saved(t, func(*v1.ConfigFile) {})
	for want, archive := range map[string][]byte{
		"docker export":        parse("bin/sh=1").Tar(t),
		"as a tar archive":     whole.Tar(t)[:2000],
		`has no "c.json"`:      whole[:3].Tar(t),
		"lists no image":       parse("manifest.json=[]").Tar(t),
		"holds several images": ociArchive(t, indexOf(t, thisPlatform), indexOf(t, "linux/mips")),
		"more than 1 MiB":      gzipped(t, parse("a="+strings.Repeat("x", 2<<20)).Tar(t)),
	} {
		_, err := pin(t, archive).unpack(t.Context(), t.TempDir(), limits{bytes: 1 << 20, entries: 100})
		require.ErrorContains(t, err, want)
	}
}

func TestPaddingAfterALayersEndCountsTowardsTheLimit(t *testing.T) {
	t.Parallel()
	padded := saved(t, func(*v1.ConfigFile) {})
	padded[2].Body = string(gzipped(t, append([]byte(padded[2].Body), make([]byte, 2<<20)...)))
	_, err := pin(t, padded.Tar(t)).unpack(t.Context(), t.TempDir(), limits{bytes: 1 << 20, entries: 100})
	require.ErrorContains(t, err, "layer 1 of 2: the image unpacks to more than 1 MiB")
}
