package rootfs

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// The job's own folder and its home.
const (
	JobFolder  = "/job"
	HomeFolder = "/home/sandbox"
)

// ScratchFolders are the only places that a job can write. They share one tmpfs, and so one limit.
var ScratchFolders = [...]string{"/tmp", "/dev/shm", HomeFolder, JobFolder}

// MountScratch mounts empty scratch folders with room for so many bytes.
func MountScratch(size int64) error {
	// The tmpfs is mounted at the job's folder, where its last subfolder then hides the others.
	err := unix.Mount("scratch", JobFolder, "tmpfs", inert|unix.MS_NOATIME, scratchOptions(size))
	for i, folder := range ScratchFolders {
		source := JobFolder + "/" + strconv.Itoa(i)
		err = errors.Join(err, os.Mkdir(source, 0o755), unix.Mount(source, folder, "", unix.MS_BIND, ""))
	}
	const shared = os.ModeSticky | 0o777
	if err = errors.Join(err, os.Chmod("/tmp", shared), os.Chmod("/dev/shm", shared)); err != nil {
		return fmt.Errorf("mounting the scratch folders: %w", err)
	}
	return nil
}

// ResizeScratch changes the room in the scratch folders.
func ResizeScratch(size int64) error {
	if err := unix.Mount("", JobFolder, "", unix.MS_REMOUNT|inert|unix.MS_NOATIME, scratchOptions(size)); err != nil {
		return fmt.Errorf("resizing the scratch folders: %w", err)
	}
	return nil
}

// UnmountScratch discards the scratch folders and all that is in them.
func UnmountScratch() error {
	for _, folder := range append(ScratchFolders[:], JobFolder) {
		if err := unix.Unmount(folder, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW); err != nil {
			return fmt.Errorf("unmounting %s: %w", folder, err)
		}
	}
	return nil
}

// scratchOptions allows as many files as there are pages to fill, and some for empty ones.
func scratchOptions(size int64) string {
	return fmt.Sprintf("size=%d,nr_inodes=%d", size, size/4096+4096)
}
