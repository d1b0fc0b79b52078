package gateway

import (
	"context"

	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

func (b *blobService) RestoreFolders(request *fleetv1.RestoreFoldersRequest, stream fleetv1.BlobService_RestoreFoldersServer) error {
	ctx := stream.Context()
	attempt, err := b.attempt(ctx)
	if err != nil {
		return err
	}
	save, err := b.store.LastSave(ctx, attempt)
	if err != nil {
		return err
	}
	r := &restore{send: stream.Send, skip: request.GetSkip()}
	for i, folder := range save.Before {
		r.folder, r.tree = int32(i), storedTree{b.store, attempt.Tenant, folder.GetTree()}
		if err := r.sendEntries(ctx); err != nil {
			return err
		}
		if err := r.sendChunks(ctx); err != nil {
			return err
		}
	}
	return nil
}

// A restore cuts folders into messages by their trees alone. So it cuts them alike each time, and
// need not read the chunks of a message that it skips.
type restore struct {
	send   func(*fleetv1.FolderPart) error
	skip   int64
	folder int32
	tree   storedTree
}

// due counts a message of so many items, and tells whether to send it.
func (r *restore) due(items int) bool {
	if items > 0 && r.skip > 0 {
		r.skip--
		return false
	}
	return items > 0
}

func (r *restore) sendEntries(ctx context.Context) error {
	var group gathering[*fleetv1.Entry]
	flush := func() error {
		if entries := group.take(); r.due(len(entries)) {
			return r.send(&fleetv1.FolderPart{Folder: r.folder, Entries: entries})
		}
		return nil
	}
	err := r.tree.entries(ctx, func(e *fleetv1.Entry) error {
		if group.add(e, proto.Size(e)) {
			return flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

func (r *restore) sendChunks(ctx context.Context) error {
	var group gathering[[]byte]
	flush := func() error {
		digests, part := group.take(), &fleetv1.FolderPart{Folder: r.folder}
		if !r.due(len(digests)) {
			return nil
		}
		if err := r.tree.store.ReadChunks(ctx, r.tree.tenant, digests, func(chunk []byte) error {
			part.Chunks = append(part.Chunks, chunk)
			return nil
		}); err != nil {
			return err
		}
		return r.send(part)
	}
	err := r.tree.entries(ctx, func(e *fleetv1.Entry) (err error) {
		for i := 0; err == nil && i < len(e.GetChunks()); i++ {
			if group.add(e.GetChunks()[i], int(check.ChunkLength(e, i))) {
				err = flush()
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return flush()
}
