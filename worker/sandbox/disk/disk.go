// Package disk owns the file systems of jobs whose folders are on disk. Each is an ext4 of its own
// in a file without a name, so its size is the job's limit, and it is gone with its last
// descriptor however the worker ends. Making one takes root.
package disk

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

const blockSize = 4096

// New makes a file system in dir with room for so many bytes, and returns a descriptor of a mount
// of it that is attached nowhere. Its top folder belongs to uid and gid.
func New(dir string, room int64, uid, gid int) (mount int, err error) {
	image, err := Nameless(dir)
	if err != nil {
		return -1, err
	}
	defer image.Close()
	// Taken at once, or a host that filled up would fail the job's writes. The rest is ext4's own.
	if err := unix.Fallocate(int(image.Fd()), 0, 0, (room+room/12+64<<20)/blockSize*blockSize); err != nil {
		return -1, fmt.Errorf("taking %d MiB in %s: %w", room>>20, dir, err)
	}
	if err := format(image, uid, gid); err != nil {
		return -1, err
	}
	device, err := attach(image)
	if err != nil {
		return -1, fmt.Errorf("attaching a loop device: %w", err)
	}
	defer device.Close()
	if mount, err = mountDetached(device.Name()); err != nil {
		return -1, fmt.Errorf("mounting %s: %w", device.Name(), err)
	}
	if err := ballast(mount, room); err != nil {
		link.CloseAll(mount)
		return -1, fmt.Errorf("sizing a file system: %w", err)
	}
	return mount, nil
}

// Nameless makes a file in dir that only the result leads to.
func Nameless(dir string) (*os.File, error) {
	// A container's overlay has no O_TMPFILE before Linux 6.10.
	file, err := os.CreateTemp(dir, ".sandq-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// format leaves out all that serves recovery, since nothing is ever recovered. There is an inode for
// each block, which is the least room that a restored file is given.
func format(image *os.File, uid, gid int) error {
	mkfs := exec.Command("/sbin/mke2fs", "-q", "-t", "ext4", "-T", "default", "-b", strconv.Itoa(blockSize), "-I", "256", "-i", strconv.Itoa(blockSize), "-m", "0",
		"-O", "^has_journal,^resize_inode,sparse_super2",
		"-E", fmt.Sprintf("nodiscard,lazy_itable_init=1,num_backup_sb=0,root_owner=%d:%d", uid, gid), "/proc/self/fd/3")
	mkfs.ExtraFiles, mkfs.Env = []*os.File{image}, []string{}
	if said, err := mkfs.CombinedOutput(); err != nil {
		return fmt.Errorf("running mke2fs, of the package e2fsprogs: %w: %s", err, said)
	}
	return nil
}

func attach(image *os.File) (*os.File, error) {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return nil, err
	}
	defer control.Close()
	// Without direct I/O every page would be cached twice.
	config := unix.LoopConfig{Fd: uint32(image.Fd()), Size: blockSize, Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR | unix.LO_FLAGS_DIRECT_IO}}
	for {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, err
		}
		device, err := os.OpenFile("/dev/loop"+strconv.Itoa(number), os.O_RDWR, 0)
		if err != nil {
			return nil, err
		}
		if err = unix.IoctlLoopConfigure(int(device.Fd()), &config); err == nil {
			return device, nil
		}
		// EBUSY says that someone else took the device first.
		if closeErr := device.Close(); !errors.Is(err, unix.EBUSY) {
			return nil, errors.Join(err, closeErr)
		}
	}
}

func mountDetached(device string) (int, error) {
	setup, err := unix.Fsopen("ext4", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer link.CloseAll(setup)
	err = errors.Join(
		unix.FsconfigSetString(setup, "source", device),
		unix.FsconfigSetFlag(setup, "nobarrier"),
		unix.FsconfigSetFlag(setup, "noinit_itable"),
		unix.FsconfigCreate(setup))
	if err != nil {
		return -1, err
	}
	return unix.Fsmount(setup, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOATIME)
}

// ballast takes up what is free beyond room, with a file in the top folder, which no job sees.
func ballast(mount int, room int64) error {
	var space unix.Statfs_t
	if err := unix.Fstatfs(mount, &space); err != nil {
		return err
	}
	file, err := unix.Openat(mount, "ballast", unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer link.CloseAll(file)
	// The margin is for the job's folders themselves, and for the blocks that map its files.
	const margin = 512 << 10
	return unix.Fallocate(file, 0, 0, int64(space.Bavail)*blockSize-room-margin)
}

// Free is how many bytes dir has for file systems, once one has been made there.
func Free(dir string) (int64, error) {
	var space unix.Statfs_t
	if err := unix.Statfs(dir, &space); err != nil {
		return 0, fmt.Errorf("%s: %w", dir, err)
	}
	if space.Type == unix.TMPFS_MAGIC {
		return 0, fmt.Errorf("%s is in memory: choose another folder with --worker-disk-dir", dir)
	}
	if os.Geteuid() != 0 {
		return 0, errors.New("the worker is not root")
	}
	mount, err := New(dir, blockSize, 0, 0)
	if err != nil {
		return 0, err
	}
	link.CloseAll(mount)
	return int64(space.Bavail) * space.Bsize, nil
}
