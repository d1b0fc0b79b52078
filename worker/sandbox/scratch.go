package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/inside"
	"github.com/sandq-dev/sandq/worker/sandbox/link"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
)

// inputStep is the unit in which room is added for input files, so that most jobs need the same.
const inputStep = 64 << 10

// scratch is the worker's view of a cell's writable folders. It goes by descriptors and follows
// no link, so nothing that a job leaves there can lead it anywhere else.
type scratch struct {
	cell *cell
	size int64
	// folders are the descriptors of rootfs.ScratchFolders, the job's own last.
	folders []int
	// pristine is what the folders were like when they were mounted.
	pristine fingerprint
	inputs   map[string]version
}

// A version tells an input file from what a job may have made of it.
type version struct {
	inode    uint64
	size     int64
	modified unix.Timespec
}

func versionOf(info *unix.Stat_t) version { return version{info.Ino, info.Size, info.Mtim} }

func (s *scratch) jobFolder() int { return s.folders[len(s.folders)-1] }

// makeRoom sizes the folders for what the job may write, on top of its input files.
func (s *scratch) makeRoom(job *Job) error {
	page, inputs := int64(os.Getpagesize()), int64(0)
	for _, file := range job.Files {
		inputs += roundUp(file.Size, page)
	}
	size := job.Limits.DiskBytes + roundUp(inputs, inputStep)
	if size == s.size {
		return nil
	}
	if s.size = size; s.folders == nil {
		return s.mount()
	}
	return s.cell.order(inside.Order{Do: inside.Resize, Size: size})
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

func (s *scratch) mount() (err error) {
	s.close()
	if s.folders, err = s.cell.init.Call(inside.Order{Do: inside.Mount, Size: s.size}); err != nil {
		return err
	}
	s.pristine, err = s.fingerprint()
	return err
}

func (s *scratch) fill(files []File) error {
	s.inputs = make(map[string]version, len(files))
	// The kernel's clock for files is coarse. Dated back, an input differs from any rewrite of it.
	written := unix.NsecToTimespec(time.Now().Add(-time.Second).UnixNano())
	for _, file := range files {
		if err := s.put(file, written); err != nil {
			return fmt.Errorf("writing %q: %w", file.Path, err)
		}
	}
	return nil
}

func (s *scratch) put(file File, written unix.Timespec) (err error) {
	mode := uint64(0o644)
	if file.Executable {
		mode = 0o755
	}
	var fd int
	s.cell.sandbox.warden.ids.as(s.cell.id, func() {
		if err = s.makeFolder(path.Dir(file.Path)); err == nil {
			fd, err = s.open(file.Path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, mode)
		}
	})
	if err != nil {
		return err
	}
	defer link.CloseAll(fd)
	var info unix.Stat_t
	// The worker's umask has no say in the mode.
	err = errors.Join(file.Write(descriptor(fd)), unix.Fchmod(fd, uint32(mode)), setTimes(fd, written), unix.Fstat(fd, &info))
	s.inputs[file.Path] = versionOf(&info)
	return err
}

// setTimes is futimens, which x/sys has only by way of a path in /proc.
func setTimes(fd int, to unix.Timespec) error {
	times := [2]unix.Timespec{to, to}
	if _, _, errno := unix.Syscall6(unix.SYS_UTIMENSAT, uintptr(fd), 0, uintptr(unsafe.Pointer(&times)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func (s *scratch) makeFolder(name string) error {
	if name == "." {
		return nil
	}
	parent, err := s.open(path.Dir(name), unix.O_PATH|unix.O_DIRECTORY, 0)
	if errors.Is(err, unix.ENOENT) {
		if err = s.makeFolder(path.Dir(name)); err == nil {
			parent, err = s.open(path.Dir(name), unix.O_PATH|unix.O_DIRECTORY, 0)
		}
	}
	if err != nil {
		return err
	}
	defer link.CloseAll(parent)
	if err := unix.Mkdirat(parent, path.Base(name), 0o755); !errors.Is(err, unix.EEXIST) {
		return errors.Join(err, unix.Fchmodat(parent, path.Base(name), 0o755, 0))
	}
	return nil
}

func (s *scratch) open(name string, flags, mode uint64) (int, error) {
	return unix.Openat2(s.jobFolder(), name, &unix.OpenHow{
		Flags:   flags | unix.O_CLOEXEC,
		Mode:    mode,
		Resolve: unix.RESOLVE_BENEATH | unix.RESOLVE_NO_SYMLINKS | unix.RESOLVE_NO_XDEV,
	})
}

func (s *scratch) full() bool {
	var space unix.Statfs_t
	return unix.Fstatfs(s.jobFolder(), &space) == nil && (space.Bfree == 0 || space.Ffree == 0)
}

// empty leaves the folders as they were when mounted. Most jobs write nothing, and taking their
// input files away is then enough. After any other, the mounts are replaced.
func (s *scratch) empty() error {
	for name := range s.inputs {
		if path.Dir(name) == "." {
			_ = unix.Unlinkat(s.jobFolder(), name, 0) // What stays shows in the fingerprint.
		}
	}
	if now, err := s.fingerprint(); err == nil && now == s.pristine {
		return nil
	}
	return s.mount()
}

// A fingerprint is everything that a job can change about empty scratch folders.
type fingerprint struct {
	usedBlocks, usedInodes uint64
	folders                [len(rootfs.ScratchFolders)]struct {
		info              unix.Stat_t
		attributes, flags int
	}
}

func (s *scratch) fingerprint() (f fingerprint, err error) {
	var space unix.Statfs_t
	err = unix.Fstatfs(s.jobFolder(), &space)
	f.usedBlocks, f.usedInodes = space.Blocks-space.Bfree, space.Files-space.Ffree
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

func (s *scratch) close() {
	link.CloseAll(s.folders...)
	s.folders = nil
}
