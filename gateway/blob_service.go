package gateway

import (
	"bytes"
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// blobService lets a worker move the content of an attempt that it holds, and nothing else.
type blobService struct {
	fleetv1.UnimplementedBlobServiceServer

	store *store.Store
	keys  *keyring.Keyring
}

func (b *blobService) ReadBlob(request *fleetv1.ReadBlobRequest, stream fleetv1.BlobService_ReadBlobServer) error {
	ctx := stream.Context()
	tenant, spec, err := b.attempt(ctx)
	if err != nil {
		return err
	}
	contents := []*fleetv1.Content{spec.GetCode(), spec.GetStdin()}
	for _, file := range spec.GetFiles() {
		contents = append(contents, file.GetContent())
	}
	for _, content := range contents {
		if len(content.GetDigest()) > 0 && bytes.Equal(content.GetDigest(), request.GetDigest()) {
			return b.store.ReadContent(ctx, tenant, content, chunkWriter(stream.Send))
		}
	}
	return status.Error(codes.NotFound, "the attempt's job names no such blob")
}

func (b *blobService) WriteBlob(stream fleetv1.BlobService_WriteBlobServer) error {
	ctx := stream.Context()
	tenant, spec, err := b.attempt(ctx)
	if err != nil {
		return err
	}
	limit := max(sandqv1.MaxFileBytes, int64(spec.GetLimits().GetDiskMb())<<20)
	content, err := b.store.WriteBlob(ctx, tenant, &chunkReader{receive: stream.Recv, limit: limit})
	if err != nil {
		return err
	}
	return stream.SendAndClose(content)
}

// attempt finds what the call's token is good for.
func (b *blobService) attempt(ctx context.Context) (tenant string, spec *fleetv1.Spec, err error) {
	id, attempt, ok := b.keys.OpenToken(bearer(ctx))
	if !ok {
		return "", nil, status.Error(codes.Unauthenticated, "send the token of an assignment")
	}
	tenant, spec, err = b.store.CurrentAttempt(ctx, id, attempt)
	if errors.Is(err, store.ErrNotFound) {
		return "", nil, status.Errorf(codes.PermissionDenied, "attempt %d of %s is over", attempt, id)
	}
	return tenant, spec, err
}
