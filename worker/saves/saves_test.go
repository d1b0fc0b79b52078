package saves_test

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/saves"
	"github.com/sandq-dev/sandq/worker/saves/savestest"
)

var spec = &fleetv1.Spec{Folders: []*fleetv1.Folder{{}}, Limits: &sandqv1.Limits{DiskMb: 64}}

func newRoot(t *testing.T) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, root.Close()) })
	return root
}

func save(t *testing.T, folders *saves.Folders, root *os.Root, stage *os.File) error {
	t.Helper()
	capture, err := folders.Capture(t.Context(), []*os.Root{root}, stage)
	if err != nil {
		return err
	}
	return folders.Send(t.Context(), capture)
}

// describe gives all that a save promises to keep.
func describe(t *testing.T, root *os.Root) (lines []string) {
	t.Helper()
	require.NoError(t, filepath.Walk(root.Name(), func(path string, info fs.FileInfo, err error) error {
		if name := strings.TrimPrefix(path, root.Name()); err == nil && name != "" {
			line := fmt.Sprintf("%q %v", name, info.Mode())
			if target, err := os.Readlink(path); err == nil {
				line += " -> " + target
			} else {
				content, _ := os.ReadFile(path) // A folder has none.
				line += fmt.Sprintf(" %d %x", info.ModTime().UnixNano(), sha256.Sum256(content))
			}
			lines = append(lines, line)
		}
		return err
	}))
	return lines
}

func TestARestoredFolderIsAsItWasAtItsLastSave(t *testing.T) {
	t.Parallel()
	names := rapid.SampledFrom([]string{"a", "b", "a/a", "a/b", "a/a/\xff\n", "a b", "-"})
	sizes := rapid.SampledFrom([]int{0, 1, 1, 100, 100, 4096, fleetv1.ChunkSize, fleetv1.ChunkSize + 1})
	rapid.Check(t, func(rt *rapid.T) {
		gateway, root := &savestest.Gateway{}, newRoot(t)
		folders := saves.New(gateway, spec)
		for range rapid.IntRange(1, 2).Draw(rt, "saves") {
			for range rapid.IntRange(0, 5).Draw(rt, "changes") {
				// A change that makes no sense, such as a file beneath a file, is none.
				switch name := names.Draw(rt, "name"); rapid.IntRange(0, 4).Draw(rt, "change") {
				case 0:
					_ = root.MkdirAll(name, 0o750)
				case 1:
					_ = root.Symlink(rapid.SampledFrom([]string{"/etc/passwd", "../..", "b"}).Draw(rt, "target"), name)
				case 2:
					_ = root.RemoveAll(name)
				default:
					_ = root.WriteFile(name, bytes.Repeat([]byte{rapid.ByteMax(1).Draw(rt, "byte")}, sizes.Draw(rt, "size")), 0o751)
				}
			}
			var stage *os.File
			if rapid.Bool().Draw(rt, "staged") {
				stage, _ = newRoot(t).Create("stage")
				defer stage.Close()
			}
			require.NoError(rt, save(t, folders, root, stage))
		}
		restored := newRoot(t)
		require.NoError(rt, saves.New(gateway, spec).Restore(t.Context(), []*os.Root{restored}))
		require.Equal(rt, describe(t, root), describe(t, restored))
	})
}

func TestOnlyChangedContentIsSent(t *testing.T) {
	t.Parallel()
	var sent []int
	gateway, root := &savestest.Gateway{Saved: func(n int) { sent = append(sent, n) }}, newRoot(t)
	folders := saves.New(gateway, spec)
	require.NoError(t, save(t, folders, root, nil))
	require.Empty(t, sent, "a folder that was never used was saved")

	data := make([]byte, 3*fleetv1.ChunkSize)
	rand.Read(data)
	require.NoError(t, root.WriteFile("state", data, 0o644))
	require.NoError(t, save(t, folders, root, nil))
	require.NoError(t, save(t, folders, root, nil))

	// The next attempt changes one byte, and neither the length nor the time.
	folders, root = saves.New(gateway, spec), newRoot(t)
	require.NoError(t, folders.Restore(t.Context(), []*os.Root{root}))
	before, err := root.Stat("state")
	require.NoError(t, err)
	data[fleetv1.ChunkSize]++
	require.NoError(t, root.WriteFile("state", data, 0o644))
	require.NoError(t, root.Chtimes("state", before.ModTime(), before.ModTime()))
	require.NoError(t, save(t, folders, root, nil))
	require.Equal(t, []int{3 * fleetv1.ChunkSize, fleetv1.ChunkSize}, sent)
}

func TestAFolderThatCouldNotBeRestoredIsRefused(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*os.Root) error{
		"disk_mb": func(root *os.Root) error {
			require.NoError(t, root.WriteFile("sparse", nil, 0o644))
			return os.Truncate(filepath.Join(root.Name(), "sparse"), 1<<40)
		},
		"longer than": func(root *os.Root) error { return root.MkdirAll(strings.Repeat("folder/", 150), 0o755) },
	} {
		root := newRoot(t)
		require.NoError(t, spoil(root))
		err := save(t, saves.New(&savestest.Gateway{}, spec), root, nil)
		require.ErrorAs(t, err, new(saves.Refusal))
		require.ErrorContains(t, err, want)
	}
}
