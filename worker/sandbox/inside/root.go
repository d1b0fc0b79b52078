package inside

import (
	"errors"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/link"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
)

// A root's sources have to be opened with the worker's rights, but in the mount namespace of the
// helper that binds them. So the helper hands the worker its "/", and gets them back.

func enterRoot(worker *link.Link, root *rootfs.Root) error {
	if len(root.Sources()) == 0 {
		return root.Enter(nil)
	}
	top, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	sources, err := worker.Call(struct{}{}, top)
	defer link.CloseAll(append(sources, top)...)
	if err != nil {
		return err
	}
	return root.Enter(sources)
}

// OpenSources is the worker's side of that. It follows the sending of a root to a helper.
func OpenSources(helper *link.Link, root *rootfs.Root) error {
	paths := root.Sources()
	if len(paths) == 0 {
		return nil
	}
	top, err := helper.Await()
	if err != nil {
		return err
	}
	defer link.CloseAll(top...)
	var sources []int
	for _, path := range paths {
		fd, openErr := openBelow(top[0], filepath.Clean(path))
		if openErr != nil {
			err = errors.Join(err, &fs.PathError{Op: "open", Path: path, Err: openErr})
		}
		sources = append(sources, fd)
	}
	return errors.Join(err, helper.Reply(sources, err))
}

func openBelow(top int, path string) (int, error) {
	for {
		// The kernel gives up if anything is mounted or renamed while it follows a "..".
		fd, err := unix.Openat2(top, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT})
		if !errors.Is(err, unix.EAGAIN) {
			return fd, err
		}
	}
}
