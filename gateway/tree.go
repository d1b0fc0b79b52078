package gateway

import (
	"context"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const (
	groupBytes = 1 << 20
	groupItems = 1000
)

// A gathering collects small things until they are worth a query or a message.
type gathering[T any] struct {
	items []T
	size  int
}

func (g *gathering[T]) add(item T, size int) (full bool) {
	g.items, g.size = append(g.items, item), g.size+size
	return g.size >= groupBytes || len(g.items) >= groupItems
}

func (g *gathering[T]) take() []T {
	items := g.items
	*g = gathering[T]{}
	return items
}

// A storedTree is a marshalled Tree in a blob. It can be far too large to hold, so it is only ever
// read an entry at a time.
type storedTree struct {
	store  *store.Store
	tenant string
	// blob is nil for an empty folder.
	blob *fleetv1.Content
}

func (t storedTree) entries(ctx context.Context, visit func(*fleetv1.Entry) error) error {
	return t.store.ReadContent(ctx, t.tenant, t.blob, &entryWriter{visit: visit})
}

// An entryWriter decodes a Tree as it is written, which is its entries end to end.
type entryWriter struct {
	visit   func(*fleetv1.Entry) error
	partial []byte
}

func (w *entryWriter) Write(p []byte) (int, error) {
	for w.partial = append(w.partial, p...); ; {
		_, _, length := protowire.ConsumeField(w.partial)
		if length < 0 {
			return len(p), nil
		}
		var one fleetv1.Tree
		if err := proto.Unmarshal(w.partial[:length], &one); err != nil || len(one.GetEntries()) != 1 {
			return 0, errors.New("a stored tree is damaged")
		}
		if err := w.visit(one.GetEntries()[0]); err != nil {
			return 0, err
		}
		w.partial = w.partial[length:]
	}
}

// contents calls begin with each entry, and after it data with each chunk of that entry.
func (t storedTree) contents(ctx context.Context, begin func(*fleetv1.Entry) error, data func([]byte) error) error {
	// waiting has the entries that are read ahead, and after each a nil for every chunk in group.
	var waiting []*fleetv1.Entry
	var group gathering[[]byte]
	catchUp := func() error {
		for ; len(waiting) > 0 && waiting[0] != nil; waiting = waiting[1:] {
			if err := begin(waiting[0]); err != nil {
				return err
			}
		}
		return nil
	}
	fetch := func() error {
		err := t.store.ReadChunks(ctx, t.tenant, group.take(), func(chunk []byte) error {
			if err := catchUp(); err != nil {
				return err
			}
			waiting = waiting[1:]
			return data(chunk)
		})
		if err != nil {
			return err
		}
		return catchUp()
	}
	err := t.entries(ctx, func(e *fleetv1.Entry) error {
		waiting = append(waiting, e)
		for i, digest := range e.GetChunks() {
			if waiting = append(waiting, nil); group.add(digest, int(check.ChunkLength(e, i))) {
				if err := fetch(); err != nil {
					return err
				}
			}
		}
		if len(waiting) > 2*groupItems {
			return fetch()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return fetch()
}
