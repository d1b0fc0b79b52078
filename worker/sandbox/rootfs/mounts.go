package rootfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Mount shows a file or folder of the host's, read-only, at a path of the job's.
type Mount struct{ Source, Target string }

// Sources lists what Enter has to be given descriptors of. Whoever builds a root may have no right
// to the folders above them, so the worker opens them.
func (r Root) Sources() (paths []string) {
	for _, m := range r.Mounts {
		paths = append(paths, m.Source)
	}
	if r.Base != "" {
		paths = append(paths, r.Base)
	}
	return paths
}

func byDescriptor(fd int) string { return host + "/proc/self/fd/" + strconv.Itoa(fd) }

// shownInTmp holds mounts that belong under /tmp, which is new for each job.
const shownInTmp = "/.tmp"

// graft adds the Mounts, and then whatever of the Base they and the rest leave room for. So no path
// is ever followed through one of the Base's links, which until the end could lead to the host.
func (r Root) graft(sources []int) error {
	whole := []string{"/proc", "/dev", "/sys", host, shownInTmp}
	for _, folder := range r.Scratch.all() {
		whole = append(whole, folder.Path)
	}
	for i, m := range r.Mounts {
		target := m.Target
		if below, found := strings.CutPrefix(target, "/tmp/"); found {
			target = shownInTmp + "/" + below
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), mountInert(byDescriptor(sources[i]), target)); err != nil {
			return err
		}
		whole = append(whole, target)
	}
	if r.Base == "" {
		return nil
	}
	return merge(byDescriptor(sources[len(r.Mounts)]), "/", whole)
}

// merge shows a folder of base's around what is there already, but puts nothing in the whole ones.
func merge(base, folder string, whole []string) error {
	entries, err := os.ReadDir(base + folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch ours, lookErr := os.Lstat(path); {
		case lookErr == nil && ours.IsDir() && entry.IsDir() && !slices.Contains(whole, path):
			err = errors.Join(err, merge(base, path, whole))
		case lookErr == nil:
		case entry.Type() == fs.ModeSymlink:
			err = errors.Join(err, copyLink(base+path, path))
		case entry.IsDir() || entry.Type().IsRegular():
			err = errors.Join(err, mountInert(base+path, path))
		}
	}
	return err
}

// mountInert keeps a device in somebody's folder from working.
func mountInert(source, target string) error {
	if err := mountAt(source, target); err != nil {
		return err
	}
	return unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NODEV})
}

// showInTmp binds each whole tree, so that a job cannot change the way to what is mounted in it.
func showInTmp() (err error) {
	entries, _ := os.ReadDir(shownInTmp) // Most roots have none.
	for _, entry := range entries {
		err = errors.Join(err, mountAt(shownInTmp+"/"+entry.Name(), "/tmp/"+entry.Name()))
	}
	return err
}
