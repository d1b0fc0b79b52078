package runtimes

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
)

// A Shelf is the folder in the cache that has what one runtime's Steps have made. Jobs see it
// read-only, and each step's part appears there whole, under its name, even in a cell that is older.
type Shelf struct {
	path string
	// inUse is the folder, with a shared lock that keeps other workers from clearing it away.
	inUse *os.File
}

// OpenShelf is for a runtime with an Identity, and changes its Root.
func (r *Runtime) OpenShelf(cache Cache) (*Shelf, error) {
	folder, err := cache.folder(filepath.Join("prepared", r.Name))
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q %q", r.Digest, r.base, r.mounts, r.env)
	for _, step := range r.Prepare {
		fmt.Fprintf(hash, "%q %q", step.Name, step.Run)
	}
	s := &Shelf{path: filepath.Join(folder, fmt.Sprintf("%.16x", hash.Sum(nil)))}
	// Nobody clears a shelf away between its making and its locking.
	turn, err := lock(folder, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	if err := readableFolder(s.path); err != nil {
		return nil, err
	}
	if s.inUse, err = lock(s.path, unix.LOCK_SH); err != nil {
		return nil, err
	}
	now := time.Now()
	_ = os.Chtimes(s.path, now, now) // At worst it is made again.
	clearUnused(folder)
	r.mounts, r.roots = append(r.mounts, rootfs.Mount{Source: s.path, Target: preparedFolder}), new(sync.Map)
	return s, nil
}

// shelfLife is how long a shelf is kept for a version that no worker has started with since.
const shelfLife = 7 * 24 * time.Hour

func clearUnused(folder string) {
	entries, _ := os.ReadDir(folder) // What is not cleared away now is at the next start.
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < shelfLife {
			continue
		}
		if unused, err := lock(path, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_, _ = os.RemoveAll(path), unused.Close()
		}
	}
}

func lock(folder string, how int) (*os.File, error) {
	file, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), how)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Has tells whether a step's part is there.
func (s *Shelf) Has(step string) bool {
	_, err := os.Stat(filepath.Join(s.path, step))
	return err == nil
}

// Stock puts a step's part there, unless another worker does so first. produce calls keep with the
// folder of a job that has made it.
func (s *Shelf) Stock(ctx context.Context, step string, produce func(keep func(*sandbox.Folder) error) error) error {
	work := s.path + "." + step
	turn, err := awaitTurn(ctx, work)
	if err != nil {
		return err
	}
	defer turn.Close()
	if s.Has(step) {
		return nil
	}
	// A worker that crashed may have left one.
	draft := filepath.Join(work, "draft")
	if err := errors.Join(os.RemoveAll(draft), readableFolder(draft)); err != nil {
		return err
	}
	err = produce(func(folder *sandbox.Folder) error { return copyBuild(folder, draft) })
	if err == nil {
		err = unix.Syncfs(int(turn.Fd())) // Or a power cut could leave empty files under the final name.
	}
	if err == nil {
		err = os.Rename(draft, filepath.Join(s.path, step))
	}
	return errors.Join(err, os.RemoveAll(draft))
}

func awaitTurn(ctx context.Context, folder string) (*os.File, error) {
	for {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return nil, err
		}
		if turn, err := lock(folder, unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return turn, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func copyBuild(folder *sandbox.Folder, to string) error {
	return EachBuilt(folder, func(file sandbox.Written, content io.Reader) error {
		path := filepath.Join(to, strings.TrimPrefix(file.Path, BuildFolder))
		if err := readableFolder(filepath.Dir(path)); err != nil {
			return err
		}
		copied, err := os.Create(path)
		if err != nil {
			return err
		}
		mode := os.FileMode(0o644)
		if file.Executable {
			mode = 0o755
		}
		_, err = io.Copy(copied, content)
		return errors.Join(err, copied.Chmod(mode), copied.Close())
	})
}

// readableFolder makes a folder, and those above it, that jobs can read whatever the umask.
func readableFolder(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return errors.Join(readableFolder(filepath.Dir(path)), os.Mkdir(path, 0o700), os.Chmod(path, 0o755)) //nolint:gosec // It lies in a private folder.
}

// Close leaves the shelf to be cleared away in time.
func (s *Shelf) Close() error { return s.inUse.Close() }
