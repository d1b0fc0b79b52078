package saves

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"

	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// Send saves a capture, unless that would change nothing.
func (f *Folders) Send(ctx context.Context, c *Capture) error {
	sum := c.digest()
	if sum == f.recorded {
		return nil
	}
	if err := f.gateway.Save(ctx, c.parts); err != nil {
		// It may have been saved all the same, so the next one can rely on neither.
		f.known, f.recorded = nil, digest{}
		return err
	}
	f.known, f.recorded = c.chunks, sum
	return nil
}

// digest stands for the trees. That of empty ones is the digest of nothing.
func (c *Capture) digest() digest {
	hash := sha256.New()
	for i := range c.folders {
		for _, entry := range c.folders[i].tree.GetEntries() {
			encoded, _ := proto.Marshal(entry) // It has no text that could be invalid.
			_, _ = fmt.Fprintf(hash, "%d %d %s", i, len(encoded), encoded)
		}
	}
	return digest(hash.Sum(nil))
}

func (c *Capture) parts(yield func(*fleetv1.FolderPart, error) bool) {
	var staged int64
	for i := range c.folders {
		folder := &c.folders[i]
		for entries := range grouped(folder.tree.GetEntries(), func(e *fleetv1.Entry) int64 { return int64(proto.Size(e)) }) {
			if !yield(&fleetv1.FolderPart{Folder: folder.index, Entries: entries}, nil) {
				return
			}
		}
		for extents := range grouped(folder.fresh, func(e extent) int64 { return e.size }) {
			part := &fleetv1.FolderPart{Folder: folder.index}
			for _, e := range extents {
				chunk, err := c.read(folder, e, staged)
				if err != nil {
					yield(nil, err)
					return
				}
				part.Chunks, staged = append(part.Chunks, chunk), staged+e.size
			}
			if !yield(part, nil) {
				return
			}
		}
	}
}

func (c *Capture) read(folder *captured, e extent, staged int64) ([]byte, error) {
	chunk := make([]byte, e.size)
	if c.stage != nil {
		_, err := c.stage.ReadAt(chunk, staged)
		return chunk, err
	}
	file, err := folder.root.Open(e.path)
	if err != nil {
		return nil, err
	}
	_, err = io.ReadFull(io.NewSectionReader(file, e.offset, e.size), chunk)
	return chunk, errors.Join(err, file.Close())
}

// grouped cuts items into runs that are just enough for a message.
func grouped[T any](items []T, size func(T) int64) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		start, total := 0, int64(0)
		for i, item := range items {
			if total += size(item); total >= fleetv1.ChunkSize || i == len(items)-1 {
				if !yield(items[start : i+1]) {
					return
				}
				start, total = i+1, 0
			}
		}
	}
}
