package saves

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

var errGarbled = errors.New("the gateway's chunks do not match its entries")

// Restore fills empty folders with what the attempt starts with. One part can be 100,000 files, so
// it looks at ctx between them.
func (f *Folders) Restore(ctx context.Context, roots []*os.Root) error {
	f.known = map[digest]bool{}
	fillers := make([]filler, len(roots))
	err := f.gateway.Restore(ctx, func(part *fleetv1.FolderPart) error {
		i := int(part.GetFolder())
		if i < 0 || i >= len(roots) {
			return errGarbled
		}
		for _, entry := range part.GetEntries() {
			if !f.spec.GetFolders()[i].GetReadOnly() {
				f.recorded = digest{} // What a job was seeded with becomes its own only by a save.
			}
			if err := fillers[i].create(roots[i], entry); err != nil || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			}
		}
		for _, chunk := range part.GetChunks() {
			sum := sha256.Sum256(chunk)
			if err := fillers[i].write(roots[i], sum, chunk); err != nil || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			}
			f.known[sum] = f.known[sum] || !f.spec.GetFolders()[i].GetReadOnly()
		}
		return nil
	})
	for i := range fillers {
		if err == nil {
			err = fillers[i].finish(ctx, roots[i])
		}
	}
	if err != nil {
		return fmt.Errorf("restoring: %w", err)
	}
	return nil
}

// A filler fills one folder.
type filler struct {
	created []*fleetv1.Entry
	// unfilled are the files that lack chunks. The first of them has had filled.
	unfilled []*fleetv1.Entry
	filled   int
}

func (f *filler) create(root *os.Root, entry *fleetv1.Entry) error {
	name := string(entry.GetPath())
	if entry.GetKind() == fleetv1.Entry_LINK {
		return root.Symlink(string(entry.GetTarget()), name)
	}
	f.created = append(f.created, entry)
	if entry.GetKind() == fleetv1.Entry_FOLDER {
		return root.Mkdir(name, 0o700)
	}
	if len(entry.GetChunks()) > 0 {
		f.unfilled = append(f.unfilled, entry)
		return nil
	}
	return root.WriteFile(name, nil, 0o600)
}

func (f *filler) write(root *os.Root, sum digest, chunk []byte) error {
	if len(f.unfilled) == 0 || !slices.Equal(f.unfilled[0].GetChunks()[f.filled], sum[:]) {
		return errGarbled
	}
	entry := f.unfilled[0]
	file, err := root.OpenFile(string(entry.GetPath()), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if f.filled++; f.filled == len(entry.GetChunks()) {
		f.unfilled, f.filled = f.unfilled[1:], 0
	}
	_, err = file.Write(chunk)
	return errors.Join(err, file.Close())
}

// finish comes last because writing changes times, and a mode may forbid it.
func (f *filler) finish(ctx context.Context, root *os.Root) error {
	if len(f.unfilled) > 0 {
		return errGarbled
	}
	for _, entry := range slices.Backward(f.created) {
		name, modified := string(entry.GetPath()), time.Unix(0, entry.GetModified())
		if err := errors.Join(ctx.Err(), root.Chtimes(name, modified, modified), root.Chmod(name, fs.FileMode(entry.GetMode()).Perm())); err != nil {
			return err
		}
	}
	return nil
}
