package gateway

import (
	"bytes"
	"context"
	"math"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const maxAppendBytes = 1 << 20

// blobService lets a worker move the content of an attempt that it holds, and nothing else.
type blobService struct {
	fleetv1.UnsafeBlobServiceServer

	store *store.Store
	keys  *keyring.Keyring
}

func (b *blobService) ReadBlob(request *fleetv1.ReadBlobRequest, stream fleetv1.BlobService_ReadBlobServer) error {
	ctx := stream.Context()
	attempt, err := b.attempt(ctx)
	if err != nil {
		return err
	}
	for _, content := range attempt.Spec.Blobs() {
		if bytes.Equal(content.GetDigest(), request.GetDigest()) {
			return b.store.ReadContent(ctx, attempt.Tenant, content, chunkWriter(stream.Send))
		}
	}
	return status.Error(codes.NotFound, "the attempt's job names no such blob")
}

func (b *blobService) WriteBlob(stream fleetv1.BlobService_WriteBlobServer) error {
	ctx := stream.Context()
	attempt, err := b.attempt(ctx)
	if err != nil {
		return err
	}
	limit := max(sandqv1.MaxFileBytes, int64(attempt.Spec.GetLimits().GetDiskMb())<<20)
	content, err := b.store.AddBlob(ctx, attempt.Tenant, attempt.Execution, &chunkReader{receive: stream.Recv, limit: limit})
	if err != nil {
		return err
	}
	return stream.SendAndClose(content)
}

func (b *blobService) AppendOutput(ctx context.Context, request *fleetv1.AppendOutputRequest) (*emptypb.Empty, error) {
	attempt, err := b.attempt(ctx)
	if err != nil {
		return nil, err
	}
	total := 0
	for _, p := range request.GetPieces() {
		known := p.GetStream() == sandqv1.Stream_STDOUT || p.GetStream() == sandqv1.Stream_STDERR
		if total += len(p.GetData()); !known || total > maxAppendBytes || p.GetOffset() < 0 || p.GetOffset() > math.MaxInt64/2 {
			return nil, check.Faultf("pieces", "each needs a stream and an offset, and together they hold at most %d bytes", maxAppendBytes)
		}
	}
	return &emptypb.Empty{}, b.store.AppendOutput(ctx, attempt, request.GetPieces())
}

// attempt finds what the call's token is good for.
func (b *blobService) attempt(ctx context.Context) (*store.Attempt, error) {
	id, number, ok := b.keys.OpenToken(bearer(ctx))
	if !ok {
		return nil, status.Error(codes.Unauthenticated, "send the token of an assignment")
	}
	return b.store.CurrentAttempt(ctx, id, number)
}
