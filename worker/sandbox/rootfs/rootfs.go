// Package rootfs owns the file system that a job sees: a read-only root, and its scratch folders.
package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// A Root describes a file system. /dev, /proc and the scratch folders are added to it.
type Root struct {
	// Base, if set, is a folder of the host's that is shown read-only wherever nothing else is.
	Base   string  `json:",omitempty"`
	Mounts []Mount `json:",omitempty"`
	// Binds are paths of the host's, shown read-only at the same place. A symbolic link is copied
	// and not followed, and a path that is missing is passed over.
	Binds []string
	// Links are symbolic links to make, by path.
	Links map[string]string
	// Files are files to make, by path.
	Files map[string]string
	// Scratch has places to be mounted on.
	Scratch Scratch `json:",omitempty"`
}

// The host's root stays here until the new one is built.
const host = "/.host"

const inert = unix.MS_NOSUID | unix.MS_NODEV

var devices = Root{
	Binds: []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"},
	Links: map[string]string{
		"/dev/fd":     "/proc/self/fd",
		"/dev/stdin":  "/proc/self/fd/0",
		"/dev/stdout": "/proc/self/fd/1",
		"/dev/stderr": "/proc/self/fd/2",
		"/dev/ptmx":   "pts/ptmx",
	},
}

// shownInProc are the parts of /proc, other than the job's own processes, that programs rely on.
// The rest tells of the host or of other jobs, and reads as empty.
var shownInProc = []string{"cpuinfo", "filesystems", "loadavg", "meminfo", "stat", "sys", "sysvipc", "uptime", "version", "vmstat"}

// Enter builds the root and makes it the calling process's, which has a mount namespace to itself.
// It is given a descriptor, opened in that namespace, of each of the Sources.
func (r Root) Enter(sources []int) error {
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"moving to an empty root", r.pivot},
		{"filling the root", r.fill},
		{"filling /dev", devices.fill},
		{"adding the runtime's folders", func() error { return r.graft(sources) }},
		{"mounting /proc", mountProc},
		{"making the root read-only", seal},
	} {
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}

// pivot needs some folder to mount the new root on for a moment. Every host has /proc.
func (r Root) pivot() error {
	const stage = "/proc"
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := unix.Mount("root", stage, "tmpfs", inert, "mode=0755"); err != nil {
		return err
	}
	for _, folder := range append(r.Scratch.all(), Folder{Path: host}, Folder{Path: "/proc"}, Folder{Path: "/dev/pts"}) {
		if err := os.MkdirAll(stage+folder.Path, 0o755); err != nil {
			return err
		}
	}
	return errors.Join(unix.PivotRoot(stage, stage+host), os.Chdir("/"))
}

func (r Root) fill() error {
	var errs []error
	place := func(path string, create func() error) {
		errs = append(errs, os.MkdirAll(filepath.Dir(path), 0o755), create())
	}
	for path, text := range r.Files {
		place(path, func() error { return os.WriteFile(path, []byte(text), 0o644) })
	}
	for path, target := range r.Links {
		place(path, func() error { return os.Symlink(target, path) })
	}
	for _, path := range r.Binds {
		place(path, func() error { return bind(path) })
	}
	return errors.Join(errs...)
}

func bind(path string) error {
	info, err := os.Lstat(host + path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		return copyLink(host+path, path)
	}
	return mountAt(host+path, path)
}

func copyLink(source, path string) error {
	target, err := os.Readlink(source)
	return errors.Join(err, os.Symlink(target, path))
}

// mountAt binds a file or folder, and makes a place for it unless there is one.
func mountAt(source, target string) error {
	info, err := os.Stat(source)
	switch {
	case err != nil:
	case info.IsDir():
		err = unix.Mkdir(target, 0o755)
	default:
		err = unix.Mknod(target, unix.S_IFREG|0o644, 0)
	}
	if err == nil || errors.Is(err, fs.ErrExist) {
		err = unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
	}
	if err != nil {
		return fmt.Errorf("binding %s: %w", target, err)
	}
	return nil
}

// mountProc comes before the host's root goes: the kernel grants a new /proc only while a whole
// one is in view.
func mountProc() error {
	if err := unix.Mount("proc", "/proc", "proc", inert|unix.MS_NOEXEC, "hidepid=ptraceable"); err != nil {
		return err
	}
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		if entry.Type() == fs.ModeSymlink || name[0] <= '9' || slices.Contains(shownInProc, name) {
			continue
		}
		cover := "/dev/null"
		if entry.IsDir() {
			cover = sharedMemory // Nothing is mounted on it yet.
		}
		if err := unix.Mount(cover, "/proc/"+name, "", unix.MS_BIND, ""); err != nil {
			return fmt.Errorf("covering %s: %w", name, err)
		}
	}
	return nil
}

// seal includes /proc. There a job could set the scheduling weight of the session that it shares
// with later jobs, or have a host that is short of memory kill others first.
func seal() error {
	readOnly := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID}
	return errors.Join(
		unix.Unmount(host, unix.MNT_DETACH),
		os.Remove(host),
		unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &readOnly),
		unix.Mount("devpts", "/dev/pts", "devpts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,max=64"),
	)
}
