package sandbox

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

// maxPath is the longest path in a job's folder that the worker follows.
const maxPath = 1024

// A Folder is a job's own folder after its end, or while it is frozen after a call.
type Folder struct{ scratch *scratch }

// Room is how many bytes the job could store, its input files included.
func (f *Folder) Room() int64 { return f.scratch.size }

// Take removes a file that lies directly in the folder, and tells whether it was there.
func (f *Folder) Take(name string) bool {
	return path.Base(name) == name && unix.Unlinkat(f.scratch.jobFolder(), name, 0) == nil
}

// InHome reads at most limit bytes of a regular file that lies directly in the job's home, and
// nothing if there is none.
func (f *Folder) InHome(name string, limit int64) []byte {
	home := f.scratch.folders[len(f.scratch.folders)-2]
	fd, err := unix.Openat(home, path.Base(name), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer link.CloseAll(fd)
	return readStart(fd, limit)
}

// readStart gives what it can of a file that a job wrote. Only a regular one has both size and content.
func readStart(file int, limit int64) []byte {
	var info unix.Stat_t
	if unix.Fstat(file, &info) != nil {
		return nil
	}
	data := make([]byte, min(info.Size, limit))
	size, _ := unix.Pread(file, data, 0)
	return data[:max(size, 0)]
}

// A Written is a regular file that a job created or changed.
type Written struct {
	Path       string
	Size       int64
	Executable bool

	version version
	// touched is the last time of any change, which a job cannot set.
	touched int64
}

// Written lists the job's files by path. It passes over links, FIFOs, sockets and input files
// that are as they were. A folder that is too deep or cannot be read gives an error, and the
// listing goes on.
func (f *Folder) Written() iter.Seq2[Written, error] {
	return func(yield func(Written, error) bool) {
		for file, err := range f.all() {
			if (err != nil || f.scratch.inputs[file.Path] != file.version) && !yield(file, err) {
				return
			}
		}
	}
}

// all is Written with the files that are as they were.
func (f *Folder) all() iter.Seq2[Written, error] {
	return func(yield func(Written, error) bool) {
		if f.scratch.surveyed == nil {
			f.walk(".", yield)
		}
		for _, found := range f.scratch.surveyed {
			if !yield(found.Written, found.err) {
				return
			}
		}
	}
}

func (f *Folder) walk(folder string, yield func(Written, error) bool) bool {
	entries, err := f.list(folder)
	if err != nil {
		return yield(Written{Path: folder}, err)
	}
	for _, entry := range entries {
		name, more := path.Join(folder, entry.name), true
		switch kind := entry.info.Mode & unix.S_IFMT; {
		case len(name) > maxPath:
			more = yield(Written{Path: name}, unix.ENAMETOOLONG)
		case kind == unix.S_IFDIR:
			more = f.walk(name, yield)
		case kind == unix.S_IFREG:
			info := &entry.info
			more = yield(Written{name, info.Size, info.Mode&unix.S_IXUSR != 0, versionOf(info), info.Ctim.Nano()}, nil)
		}
		if !more {
			return false
		}
	}
	return true
}

type entry struct {
	name string
	info unix.Stat_t
}

func (f *Folder) list(folder string) ([]entry, error) {
	fd, err := f.scratch.open(folder, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), folder)
	names, err := file.Readdirnames(0)
	slices.Sort(names)
	entries := make([]entry, len(names))
	for i, name := range names {
		entries[i].name = name
		err = errors.Join(err, unix.Fstatat(fd, name, &entries[i].info, unix.AT_SYMLINK_NOFOLLOW))
	}
	return entries, errors.Join(err, file.Close())
}

// Open opens a file that Written listed. No process of the job can change it.
func (f *Folder) Open(file Written) (io.ReadCloser, error) {
	fd, err := f.scratch.open(file.Path, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: file.Path, Err: err}
	}
	return os.NewFile(uintptr(fd), file.Path), nil
}
