package sandbox

import (
	"errors"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

// empty leaves the folders as they were when mounted. Most jobs write nothing, and taking their
// input files away is then enough. After any other, the mounts are replaced.
func (s *scratch) empty() error {
	for name := range s.inputs {
		s.remove(name)
	}
	if now, err := s.fingerprint(); err == nil && now.equal(s.pristine) {
		return nil
	}
	return s.mount()
}

// remove takes an input file away, and the folders that it leaves empty. What stays shows in the
// fingerprint.
func (s *scratch) remove(name string) {
	flags := 0
	for ; path.Dir(name) != "."; name, flags = path.Dir(name), unix.AT_REMOVEDIR {
		parent, err := s.open(path.Dir(name), unix.O_PATH|unix.O_DIRECTORY, 0)
		if err != nil {
			return
		}
		err = unix.Unlinkat(parent, path.Base(name), flags)
		if link.CloseAll(parent); err != nil {
			return
		}
	}
	_ = unix.Unlinkat(s.jobFolder(), name, flags)
}

// A fingerprint is everything that a job can change about empty scratch folders.
type fingerprint struct {
	usedBlocks, usedInodes uint64
	folders                []folderState
}

type folderState struct {
	info              unix.Stat_t
	attributes, flags int
}

func (f fingerprint) equal(other fingerprint) bool {
	return f.usedBlocks == other.usedBlocks && f.usedInodes == other.usedInodes && slices.Equal(f.folders, other.folders)
}

func (s *scratch) fingerprint() (f fingerprint, err error) {
	var space unix.Statfs_t
	err = unix.Fstatfs(s.jobFolder(), &space)
	f.usedBlocks, f.usedInodes = space.Blocks-space.Bfree, space.Files-space.Ffree
	f.folders = make([]folderState, len(s.folders))
	for i, fd := range s.folders {
		folder := &f.folders[i]
		err = errors.Join(err, unix.Fstat(fd, &folder.info))
		// On a kernel whose tmpfs has neither, these fail the same way every time.
		folder.attributes, _ = unix.Flistxattr(fd, nil)
		folder.flags, _ = unix.IoctlGetInt(fd, unix.FS_IOC_GETFLAGS)
		if fd == s.jobFolder() {
			// The next job's input files set these anew.
			folder.info.Mtim, folder.info.Ctim = unix.Timespec{}, unix.Timespec{}
		}
	}
	return f, err
}
