package image

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/worker/runtimes/image/imagetest"
)

type layer = imagetest.Layer

var roomy = limits{bytes: 1 << 30, entries: 10_000}

// parse reads entries written as folder/, file=body, link->target, hard=>target, device! or empty.
func parse(text string) (entries layer) {
	for word := range strings.FieldsSeq(text) {
		name, body, _ := strings.Cut(word, "=")
		entry := imagetest.File(name, body)
		if name, target, found := strings.Cut(word, "->"); found {
			entry = imagetest.Symlink(name, target)
		} else if name, target, found := strings.Cut(word, "=>"); found {
			entry = imagetest.Entry{Header: tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}}
		} else if name, found := strings.CutSuffix(word, "!"); found {
			entry.Header = tar.Header{Typeflag: tar.TypeChar, Name: name, Devmajor: 1, Devminor: 3}
		} else if strings.HasSuffix(word, "/") {
			entry.Typeflag = tar.TypeDir
		}
		entries = append(entries, entry)
	}
	return entries
}

// describe writes what is in a folder as parse reads it.
func describe(t require.TestingT, root string) string {
	var words []string
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		name := strings.TrimPrefix(path, root+"/")
		switch {
		case path == root:
		case entry.IsDir():
			words = append(words, name+"/")
		case entry.Type() == fs.ModeSymlink:
			target, err := os.Readlink(path)
			require.NoError(t, err)
			words = append(words, name+"->"+target)
		default:
			require.True(t, entry.Type().IsRegular(), path)
			body, err := os.ReadFile(path)
			require.NoError(t, err)
			words = append(words, name+"="+string(body))
		}
		return nil
	}))
	return strings.Join(words, " ")
}

// stack applies layers to the empty folder root.
func stack(t *testing.T, root string, most limits, layers ...layer) error {
	t.Helper()
	disk, err := os.OpenRoot(root)
	require.NoError(t, err)
	defer disk.Close()
	files := newTree(disk, most)
	for _, entries := range layers {
		archive := entries.Tar(t)
		sum := sha256.Sum256(archive)
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
		if err := applyLayer(t.Context(), files, open, v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum[:])}); err != nil {
			return err
		}
	}
	return files.finish(files.top)
}

func TestLayersStackAsInAContainer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ lower, upper, want string }{
		"folders merge":                   {"./ a/ a/x=1", "a/ a/y=2", "a/ a/x=1 a/y=2"},
		"kinds replace each other":        {"a/x=1 b=1", "a=2 b/", "a=2 b/"},
		"whiteout":                        {"a/x=1 b=1 c=1", ".wh.a .wh.b .wh.none no/.wh.x", "c=1"},
		"whiteout of a link":              {"a/x=1 l->a", ".wh.l", "a/ a/x=1"},
		"whiteout spares its own layer":   {"a/x=1", "a/y=2 b=2 .wh.a .wh.b", "a/ a/y=2 b=2"},
		"whiteout of dots":                {"a/x=1", "a/.wh.. a/.wh... a/.wh.", "a/ a/x=1"},
		"opaque first":                    {"a/b/x=1 c=1", "a/.wh..wh..opq a/b/y=2", "a/ a/b/ a/b/y=2 c=1"},
		"opaque last":                     {"a/b/x=1 a/z=1", "a/b/y=2 a/.wh..wh..opq", "a/ a/b/ a/b/y=2"},
		"beneath a relative link":         {"usr/lib/ lib->usr/lib", "lib/x=2", "lib->usr/lib usr/ usr/lib/ usr/lib/x=2"},
		"beneath an absolute link":        {"var/run->/run", "var/run/x=2", "run/ run/x=2 var/ var/run->/run"},
		"beneath a climbing link":         {"a/up->../../../b", "a/up/x=2", "a/ a/up->../../../b b/ b/x=2"},
		"dots after a link":               {"a/b/ l->a/b m->l/..", "m/x=2", "a/ a/b/ a/x=2 l->a/b m->l/.."},
		"whiteout beneath a link":         {"a/x=1 l->/a", "l/.wh.x", "a/ l->/a"},
		"folder replaces a link":          {"a/ l->a", "l/ l/x=2", "a/ l/ l/x=2"},
		"file replaces a link":            {"a=1 l->a", "l=2", "a=1 l=2"},
		"climbing names":                  {"../../x=1", "/y=2", "x=1 y=2"},
		"hard link keeps the old content": {"a=1 b=>a", "a=2 c=>/b b=>b", "a=2 b=1 c=1"},
		"hard link through a link":        {"a/x=1 l->/a", "h=>l/x m=>l m/y=2", "a/ a/x=1 a/y=2 h=1 l->/a m->/a"},
		"devices only hide":               {"a=1", "a! b! c=>b .wh.d", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := t.TempDir()
			require.NoError(t, stack(t, root, roomy, parse(c.lower), parse(c.upper)))
			require.Equal(t, c.want, describe(t, root))
		})
	}
}

func TestABadLayerIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("x", 600<<10)
	for want, layers := range map[string][]layer{
		"too many levels":         {parse("a->b b->a a/x=1")},
		"is not a folder":         {parse("a=1 a/x=1")},
		"not a file of the image": {parse("h=>../outside")},
		"more than 1 MiB":         {parse("a=" + large), parse("a=" + large)},
		"more than 40 files":      {parse(strings.Repeat("a/", 40) + "x=1")},
		"name too long":           {parse(strings.Repeat(strings.Repeat("n", 200)+"/", 21))},
	} {
		require.ErrorContains(t, stack(t, t.TempDir(), limits{bytes: 1 << 20, entries: 40}, layers...), want)
	}
}

func TestFilesAreReadableNeverSetUIDAndKeepTheirTimes(t *testing.T) {
	t.Parallel()
	root, then := t.TempDir(), time.Unix(1_600_000_000, 0)
	entries := parse("d/ d/secret=1 d/su=1 d/hard=>d/su")
	for i, mode := range []int64{0o1000, 0o002, 0o6700, 0o6700} {
		entries[i].Mode, entries[i].Uid, entries[i].ModTime = mode, 12345, then
	}
	require.NoError(t, stack(t, root, roomy, entries, parse("d/later=1")))
	found := map[string]fs.FileInfo{}
	for name, mode := range map[string]fs.FileMode{"d": fs.ModeDir | 0o755, "d/secret": 0o644, "d/su": 0o755, "d/hard": 0o755} {
		info, err := os.Lstat(filepath.Join(root, name))
		require.NoError(t, err)
		require.Equal(t, mode, info.Mode(), name)
		require.Equal(t, then.Unix(), info.ModTime().Unix(), name)
		found[name] = info
	}
	require.True(t, os.SameFile(found["d/su"], found["d/hard"]))
}

func TestNoLayerReachesOutsideItsRoot(t *testing.T) {
	t.Parallel()
	around := t.TempDir()
	root, outside := filepath.Join(around, "root"), filepath.Join(around, "out")
	require.NoError(t, os.Mkdir(outside, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(outside, "a"), []byte("private"), 0o600))
	names := rapid.SampledFrom([]string{"a", "b", "a/a", "a/b", "b/a", "../out/a", "a/../../out/b", outside + "/a"})
	endings := rapid.SampledFrom([]string{
		"/", "=new", "/.wh.a", "/.wh...", "/.wh..wh..opq", "->..", "->../out", "->b", "->" + outside, "->" + outside + "/a",
		"=>a", "=>b/a", "=>../out/a",
	})
	entries := rapid.Custom(func(r *rapid.T) imagetest.Entry { return parse(names.Draw(r, "name") + endings.Draw(r, "ending"))[0] })
	rapid.Check(t, func(r *rapid.T) {
		require.NoError(r, os.RemoveAll(root))
		require.NoError(r, os.Mkdir(root, 0o700))
		if err := stack(t, root, roomy, rapid.SliceOfN(entries, 1, 4).Draw(r, "lower"), rapid.SliceOfN(entries, 1, 4).Draw(r, "upper")); err != nil {
			require.NotContains(r, err.Error(), "escapes", "only the second guard held")
		}
		require.NotContains(r, describe(r, root), "private")
		require.NoError(r, os.RemoveAll(root))
		require.Equal(r, "out/ out/a=private", describe(r, around))
	})
}
