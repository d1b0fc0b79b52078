package gateway

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) UploadFile(stream sandqv1.SandqService_UploadFileServer) error {
	ctx := stream.Context()
	owner := callerOf(ctx).actor.Own()
	id, content, err := s.store.AddUpload(ctx, owner, &chunkReader{receive: stream.Recv, limit: sandqv1.MaxFileBytes})
	if err != nil {
		return err
	}
	return stream.SendAndClose(&sandqv1.File{Id: id.String(), Size: content.GetSize(), Sha256: hex.EncodeToString(content.GetDigest())})
}

func (s *service) DownloadFile(request *sandqv1.DownloadFileRequest, stream sandqv1.SandqService_DownloadFileServer) error {
	ctx := stream.Context()
	who := callerOf(ctx)
	// Whoever may read an execution may read its output files, as its result already holds most.
	files := &fileFinder{store: s.store, uploads: who.actor.Own(), executions: who.scope}
	content, err := files.find(ctx, request.GetId())
	if err != nil {
		return err
	}
	return s.store.ReadContent(ctx, who.scope.Tenant, content, chunkWriter(stream.Send))
}

// An upload's id is a UUID. An output file's says where it is, and so needs no row.
func outputFileID(execution string, index int) string {
	return execution + "." + strconv.Itoa(index)
}

// A fileFinder turns file ids into contents, for one request.
type fileFinder struct {
	store               *store.Store
	uploads, executions store.Scope
	// A job often takes many of one execution's files, so the last one read is kept.
	lastID      uuid.UUID
	lastOutcome *fleetv1.Outcome
	// secrets are the other things that the jobs of a call name.
	secrets secretNames
}

func (s *service) ownFiles(ctx context.Context) *fileFinder {
	own := callerOf(ctx).actor.Own()
	return &fileFinder{store: s.store, uploads: own, executions: own}
}

func (f *fileFinder) find(ctx context.Context, fileID string) (*fleetv1.Content, error) {
	head, tail, isOutput := strings.Cut(fileID, ".")
	id, idErr := uuid.Parse(head)
	tail, isInput := strings.CutPrefix(tail, inputMark)
	index, indexErr := strconv.ParseUint(tail, 10, 16)
	if idErr != nil || isOutput && indexErr != nil {
		return nil, fmt.Errorf("file %s: %w", check.Quote(fileID), store.ErrNotFound)
	}
	if !isOutput {
		return f.store.Upload(ctx, f.uploads, id)
	}
	if isInput {
		return f.inputFile(ctx, id, int(index))
	}
	if id != f.lastID {
		execution, err := f.store.Execution(ctx, f.executions, id)
		if err != nil {
			return nil, err
		}
		f.lastID, f.lastOutcome = id, execution.Outcome
	}
	if files := f.lastOutcome.GetFiles(); int(index) < len(files) {
		return files[index].GetContent(), nil
	}
	return nil, fmt.Errorf("file %s: %w", outputFileID(id.String(), int(index)), store.ErrNotFound)
}
