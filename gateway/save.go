package gateway

import (
	"bytes"
	"context"
	"crypto/sha256"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

type chunkLengths = map[[sha256.Size]byte]int32

// A saving is one call of SaveFolders.
type saving struct {
	*store.Save
	store   *store.Store
	attempt *store.Attempt
	parts   *partReader
	check   *check.Save
	// arrived has the chunks that this call has stored.
	arrived chunkLengths
}

func (b *blobService) SaveFolders(stream fleetv1.BlobService_SaveFoldersServer) error {
	ctx := stream.Context()
	attempt, err := b.attempt(ctx)
	if err != nil {
		return err
	}
	save, err := b.store.LastSave(ctx, attempt)
	if err != nil {
		return err
	}
	s := &saving{save, b.store, attempt, &partReader{receive: stream.Recv}, check.NewSave(attempt.Spec, save.Before), chunkLengths{}}
	for i, folder := range save.Before {
		if folder.GetReadOnly() {
			continue
		}
		draft := b.store.NewDraft(attempt.Tenant, true)
		defer draft.Discard(ctx)
		if err := s.receive(ctx, i, draft); err != nil {
			return err
		}
	}
	if err := s.parts.end(); err != nil {
		return err
	}
	if len(save.Changes) > 0 {
		if err := b.store.CommitSave(ctx, attempt, save); err != nil {
			return err
		}
	}
	return stream.SendAndClose(&emptypb.Empty{})
}

// receive takes in one folder, and notes it as a change unless it is as it was.
func (s *saving) receive(ctx context.Context, folder int, draft *store.Draft) (err error) {
	s.parts.folder = int32(folder)
	tree, change := s.check.Tree(), store.Change{Folder: folder}
	if s.parts.hasEntry() {
		change.Draft = draft
		if change.Tree, err = draft.Write(ctx, &treeReader{parts: s.parts, check: tree}); err != nil {
			return err
		}
	}
	before := s.Before[folder]
	// A checkpoint that the job was given becomes its own by being saved, changed or not.
	adopted := s.Number == 0 && before.GetVolume() == "" && change.Tree != nil
	if !adopted && bytes.Equal(change.Tree.GetDigest(), before.GetTree().GetDigest()) {
		for range s.parts.chunks { //nolint:revive // They are stored already.
		}
		return nil
	}
	if err := s.storeChunks(ctx, draft, tree.Chunks); err != nil {
		return err
	}
	if err := s.holdChunks(ctx, draft, tree.Chunks); err != nil {
		return err
	}
	change.Size, change.Room, change.Files = tree.Size, tree.Room, tree.Files
	s.Changes = append(s.Changes, change)
	return nil
}

// storeChunks takes those that arrive out of wanted.
func (s *saving) storeChunks(ctx context.Context, draft *store.Draft, wanted chunkLengths) error {
	var group gathering[[]byte]
	for chunk := range s.parts.chunks {
		digest := sha256.Sum256(chunk)
		length, isWanted := wanted[digest]
		if _, repeated := s.arrived[digest]; repeated && !isWanted {
			continue
		}
		if !isWanted || int(length) != len(chunk) {
			return check.Faultf("chunks", "no entry names %x as a chunk of %d bytes", digest, len(chunk))
		}
		delete(wanted, digest)
		if s.arrived[digest] = length; group.add(chunk, len(chunk)) {
			if err := draft.WriteChunks(ctx, group.take()); err != nil {
				return err
			}
		}
	}
	if err := s.parts.broken(); err != nil || len(group.items) == 0 {
		return err
	}
	return draft.WriteChunks(ctx, group.take())
}

// holdChunks finds the chunks that were not sent among the job's own. That vouches for their
// lengths, and keeps a worker from reading other content of the tenant's by naming its digest.
func (s *saving) holdChunks(ctx context.Context, draft *store.Draft, wanted chunkLengths) error {
	var found [][]byte
	offer := func(digest [sha256.Size]byte, length int32) {
		if wanted[digest] == length {
			delete(wanted, digest)
			found = append(found, digest[:])
		}
	}
	for digest := range wanted {
		if length, ok := s.arrived[digest]; ok {
			offer(digest, length)
		}
	}
	for i := 0; i < len(s.Before) && len(wanted) > 0; i++ {
		if err := (storedTree{s.store, s.attempt.Tenant, s.Before[i].GetTree()}).entries(ctx, func(e *fleetv1.Entry) error {
			for i, digest := range e.GetChunks() {
				offer([sha256.Size]byte(digest), check.ChunkLength(e, i))
			}
			return nil
		}); err != nil {
			return err
		}
	}
	if len(wanted) > 0 {
		return status.Errorf(codes.FailedPrecondition, "%d chunks were not sent, and are not in the last save; send them", len(wanted))
	}
	return draft.HoldChunks(ctx, found)
}
