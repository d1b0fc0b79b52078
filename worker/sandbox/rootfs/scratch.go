package rootfs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// The job's own folder and its home.
const (
	JobFolder  = "/job"
	HomeFolder = "/home/sandbox"
)

const sharedMemory = "/dev/shm"

// A Folder is one that lies in a cell's scratch file system.
type Folder struct {
	Path     string
	ReadOnly bool `json:",omitempty"`
}

// Scratch is the folders that a cell has beyond those of every cell. All of them together are the
// only places that a job can write. They share one file system, and so one limit.
type Scratch []Folder

// all lists every folder: first those of s, and last the job's own.
func (s Scratch) all() []Folder {
	return append(slices.Clone(s), Folder{Path: "/tmp"}, Folder{Path: sharedMemory}, Folder{Path: HomeFolder}, Folder{Path: JobFolder})
}

// Mount mounts empty folders in memory with room for so many bytes. It returns a writable
// descriptor of each: first those of s, and last the job's own.
func (s Scratch) Mount(size int64) ([]int, error) {
	if err := mountMemory(JobFolder, size); err != nil {
		return nil, err
	}
	return s.divide()
}

// MountDisk is Mount on a file system that is attached nowhere yet. Shared memory stays in memory,
// where the job's limit on that holds it.
func (s Scratch) MountDisk(disk int, size int64) ([]int, error) {
	if err := unix.MoveMount(disk, "", unix.AT_FDCWD, JobFolder, unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return nil, fmt.Errorf("attaching the scratch disk: %w", err)
	}
	fds, err := s.divide()
	return fds, errors.Join(err, mountMemory(sharedMemory, size))
}

func mountMemory(path string, size int64) error {
	if err := unix.Mount("scratch", path, "tmpfs", inert|unix.MS_NOATIME, scratchOptions(size)); err != nil {
		return fmt.Errorf("mounting %s: %w", path, err)
	}
	return nil
}

// divide makes the folders in what is mounted at the job's own, which then hides the others.
func (s Scratch) divide() (fds []int, err error) {
	for i, folder := range s.all() {
		source := JobFolder + "/" + strconv.Itoa(i)
		err = errors.Join(err, os.Mkdir(source, 0o755))
		fd, openErr := unix.Open(source, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		fds, err = append(fds, fd), errors.Join(err, openErr, unix.Mount(source, folder.Path, "", unix.MS_BIND, ""))
		if folder.ReadOnly {
			err = errors.Join(err, unix.MountSetattr(unix.AT_FDCWD, folder.Path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
		}
	}
	const shared = os.ModeSticky | 0o777
	if err = errors.Join(err, os.Chmod("/tmp", shared), os.Chmod(sharedMemory, shared), showInTmp()); err != nil {
		return fds, fmt.Errorf("mounting the scratch folders: %w", err)
	}
	return fds, nil
}

// ResizeScratch changes the room in scratch folders that are in memory.
func ResizeScratch(size int64) error {
	if err := unix.Mount("", JobFolder, "", unix.MS_REMOUNT|inert|unix.MS_NOATIME, scratchOptions(size)); err != nil {
		return fmt.Errorf("resizing the scratch folders: %w", err)
	}
	return nil
}

// Unmount discards what Mount mounted, and all that is in it.
func (s Scratch) Unmount() error {
	for _, folder := range append(s.all(), Folder{Path: JobFolder}) {
		if err := unix.Unmount(folder.Path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
			return fmt.Errorf("unmounting %s: %w", folder.Path, err)
		}
	}
	return nil
}

// scratchOptions allows as many files as there are pages to fill, and some for empty ones.
func scratchOptions(size int64) string {
	return fmt.Sprintf("size=%d,nr_inodes=%d", size, size/4096+4096)
}
