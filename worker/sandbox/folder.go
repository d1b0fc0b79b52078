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
)

// maxPath is the longest path in a job's folder that the worker follows.
const maxPath = 1024

// A Folder is a job's own folder after its end.
type Folder struct{ scratch *scratch }

// Room is how many bytes the job could store, its input files included.
func (f *Folder) Room() int64 { return f.scratch.size }

// Take removes a file that lies directly in the folder, and tells whether it was there.
func (f *Folder) Take(name string) bool {
	return path.Base(name) == name && unix.Unlinkat(f.scratch.jobFolder(), name, 0) == nil
}

// A Written is a regular file that a job created or changed.
type Written struct {
	Path       string
	Size       int64
	Executable bool
}

// Written lists the job's files by path. It passes over links, FIFOs, sockets and input files
// that are as they were. A folder that is too deep or cannot be read gives an error, and the
// listing goes on.
func (f *Folder) Written() iter.Seq2[Written, error] {
	return func(yield func(Written, error) bool) { f.walk(".", yield) }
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
		case kind == unix.S_IFREG && f.scratch.inputs[name] != versionOf(&entry.info):
			more = yield(Written{name, entry.info.Size, entry.info.Mode&unix.S_IXUSR != 0}, nil)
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

// Open opens a file that Written listed. No process of the job is left to change it.
func (f *Folder) Open(file Written) (io.ReadCloser, error) {
	fd, err := f.scratch.open(file.Path, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: file.Path, Err: err}
	}
	return os.NewFile(uintptr(fd), file.Path), nil
}
