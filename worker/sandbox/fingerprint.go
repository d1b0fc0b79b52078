package sandbox

import (
	"errors"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// empty leaves the folders as they were when mounted. Most jobs write nothing, and taking their
// input files away is then enough. After any other, the mounts are replaced.
func (s *scratch) empty() error {
	for name := range s.inputs {
		if path.Dir(name) == "." {
			_ = unix.Unlinkat(s.jobFolder(), name, 0) // What stays shows in the fingerprint.
		}
	}
	if now, err := s.fingerprint(); err == nil && now.equal(s.pristine) {
		return nil
	}
	return s.mount()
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
