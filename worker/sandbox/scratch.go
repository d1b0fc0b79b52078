package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/disk"
	"github.com/sandq-dev/sandq/worker/sandbox/inside"
	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

// inputStep is the unit in which room is added for input files, so that most jobs need the same.
const inputStep = 64 << 10

// scratch is the worker's view of a cell's writable folders. It goes by descriptors and follows
// no link, so nothing that a job leaves there can lead it anywhere else.
type scratch struct {
	cell *cell
	size int64
	// onDisk says that the folders are not in memory.
	onDisk bool
	// spare is what a disk has free beyond size, for its own use.
	spare int64
	// folders are their descriptors: the kept ones first, and the job's own last.
	folders []int
	// pristine is what the folders were like when they were mounted.
	pristine fingerprint
	inputs   map[string]version
	// surveyed, if set, is what the job's folder holds while it is frozen.
	surveyed []finding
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
	page, inputs := int64(os.Getpagesize()), job.Kept.Room
	for _, file := range job.Files {
		inputs += roundUp(file.Size, page)
	}
	size := job.Limits.DiskBytes + roundUp(inputs, inputStep)
	if size == s.size {
		return nil
	}
	if s.size = size; job.Disk != "" {
		return s.mountDisk(job.Disk)
	}
	if s.folders == nil {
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

func (s *scratch) mountDisk(dir string) error {
	ids := s.cell.sandbox.warden.ids
	mount, err := disk.New(dir, s.size, ids.uid+s.cell.id, ids.gid+s.cell.id)
	if err != nil {
		return err
	}
	defer link.CloseAll(mount)
	s.onDisk = true
	s.folders, err = s.cell.init.Call(inside.Order{Do: inside.Mount, Size: s.size}, mount)
	if err == nil {
		s.spare = -s.used()
	}
	return err
}

// withKept passes the kept folders to use, unless that is nil.
func (s *scratch) withKept(use func([]*os.Root) error) error {
	if use == nil {
		return nil
	}
	var roots []*os.Root
	for _, fd := range s.folders[:len(s.cell.kept)] {
		root, err := os.OpenRoot("/proc/self/fd/" + strconv.Itoa(fd))
		if err != nil {
			return err
		}
		defer root.Close()
		roots = append(roots, root)
	}
	return use(roots)
}

// fillKept is withKept for creating what is to be the job's own.
func (s *scratch) fillKept(fill func([]*os.Root) error) error {
	if fill == nil {
		return nil
	}
	return s.withKept(func(roots []*os.Root) (err error) {
		s.cell.sandbox.warden.ids.as(s.cell.id, func() { err = fill(roots) })
		return err
	})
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
	var unusable uint64
	if s.onDisk {
		unusable = 1024 // ext4 refuses a write whole, in steps of up to a few MiB.
	}
	return unix.Fstatfs(s.jobFolder(), &space) == nil && (space.Bavail <= unusable || space.Ffree == 0)
}

func (s *scratch) used() int64 {
	var space unix.Statfs_t
	_ = unix.Fstatfs(s.jobFolder(), &space) // It cannot fail on a folder that is open.
	return s.size + s.spare - int64(space.Bavail)*space.Bsize
}

func (s *scratch) close() {
	link.CloseAll(s.folders...)
	s.folders = nil
}
