package saves

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// A Capture is a job's writable folders at one moment.
//
// Taking one reads every byte, since a file that is written through a mapping keeps its times.
type Capture struct {
	folders []captured
	// chunks are those that the trees name.
	chunks map[digest]bool
	// stage, if set, has a copy of each fresh chunk, end to end.
	stage *os.File
}

type captured struct {
	index int32
	root  *os.Root
	tree  fleetv1.Tree
	// fresh are its chunks that the gateway lacks.
	fresh []extent
}

type extent struct {
	path         string
	offset, size int64
}

// Capture reads the folders, which nothing is changing. With a stage to copy to, they may change
// again before it is sent; otherwise they have to stay open and as they are.
func (f *Folders) Capture(ctx context.Context, roots []*os.Root, stage *os.File) (*Capture, error) {
	c := &Capture{chunks: map[digest]bool{}, stage: stage, folders: make([]captured, 0, len(roots))}
	w := walk{
		ctx: ctx, capture: c, known: f.known,
		entriesLeft: fleetv1.MaxEntries, roomLeft: int64(f.spec.GetLimits().GetDiskMb())<<20 + f.spec.FolderRoom(),
	}
	for i, folder := range f.spec.GetFolders() {
		if folder.GetReadOnly() {
			w.roomLeft -= folder.GetRoom()
			continue
		}
		c.folders = append(c.folders, captured{index: int32(i), root: roots[i]})
		w.captured = &c.folders[len(c.folders)-1]
		err := w.folder(".")
		if errors.Is(err, fs.ErrPermission) { // The job took that away, and the worker is not root.
			err = Refusal("something in it is not readable by its owner")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", Path(folder), err)
		}
	}
	return c, nil
}

type walk struct {
	*captured
	ctx     context.Context
	capture *Capture
	known   map[digest]bool
	buffer  []byte

	entriesLeft int
	roomLeft    int64
}

func (w *walk) folder(name string) error {
	folder, err := w.root.Open(name)
	if err != nil {
		return err
	}
	names, err := folder.Readdirnames(w.entriesLeft + 1)
	if closeErr := folder.Close(); err != nil && !errors.Is(err, io.EOF) || closeErr != nil {
		return errors.Join(err, closeErr)
	}
	if w.entriesLeft -= len(names); w.entriesLeft < 0 {
		return Refusal(fmt.Sprintf("a job's checkpoint and volumes hold at most %d files and folders: put them in an archive", fleetv1.MaxEntries))
	}
	slices.Sort(names)
	for _, child := range names {
		if err := w.entry(path.Join(name, child)); err != nil {
			return err
		}
	}
	return nil
}

// entry passes over sockets and FIFOs, which mean nothing without their processes.
func (w *walk) entry(name string) error {
	if len(name) > fleetv1.MaxPathBytes {
		return Refusal(fmt.Sprintf("a path in it is longer than %d bytes", fleetv1.MaxPathBytes))
	}
	info, err := w.root.Lstat(name)
	if err = errors.Join(err, w.ctx.Err()); err != nil {
		return err
	}
	entry := &fleetv1.Entry{Path: []byte(name), Mode: uint32(info.Mode().Perm()), Modified: info.ModTime().UnixNano()}
	var rest func(string) error
	switch info.Mode().Type() {
	case 0:
		entry.Size, rest = info.Size(), func(name string) error { return w.file(name, entry) }
	case fs.ModeDir:
		entry.Kind, rest = fleetv1.Entry_FOLDER, w.folder
	case fs.ModeSymlink:
		entry.Kind, entry.Modified, rest = fleetv1.Entry_LINK, 0, func(name string) error {
			target, err := w.root.Readlink(name)
			entry.Target = []byte(target)
			return err
		}
	default:
		return nil
	}
	// Sparse files and hard links can come to far more than the job had room to write.
	if entry.GetSize() > w.roomLeft || entry.Room() > w.roomLeft {
		return Refusal("with holes filled, hard links copied and at least 4 KiB for each file and folder, it is larger than limits.disk_mb allows")
	}
	w.roomLeft -= entry.Room()
	w.tree.Entries = append(w.tree.Entries, entry)
	return rest(name)
}

func (w *walk) file(name string, entry *fleetv1.Entry) error {
	file, err := w.root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	for offset := int64(0); offset < entry.GetSize(); offset += fleetv1.ChunkSize {
		size := min(fleetv1.ChunkSize, entry.GetSize()-offset)
		w.buffer = slices.Grow(w.buffer[:0], int(size))[:size]
		if _, err := io.ReadFull(file, w.buffer); err != nil || w.ctx.Err() != nil {
			return errors.Join(err, w.ctx.Err())
		}
		sum := sha256.Sum256(w.buffer)
		entry.Chunks = append(entry.Chunks, sum[:])
		if !w.known[sum] && !w.capture.chunks[sum] {
			w.fresh = append(w.fresh, extent{name, offset, size})
			if stage := w.capture.stage; stage != nil {
				if _, err := stage.Write(w.buffer); err != nil {
					return err
				}
			}
		}
		w.capture.chunks[sum] = true
	}
	return nil
}
