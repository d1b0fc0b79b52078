package worker

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A flakyGateway breaks off its first call after one chunk. It answers a write with what it read.
type flakyGateway struct {
	fleetv1.UnimplementedBlobServiceServer
	blob  []byte
	broke atomic.Bool
}

var errRestarting = status.Error(codes.Unavailable, "restarting")

func (g *flakyGateway) ReadBlob(_ *fleetv1.ReadBlobRequest, stream grpc.ServerStreamingServer[sandqv1.FileChunk]) error {
	size := 1000
	if g.broke.Load() {
		size = 700
	}
	for chunk := range slices.Chunk(g.blob, size) {
		if err := stream.Send(&sandqv1.FileChunk{Data: chunk}); err != nil {
			return err
		}
		if !g.broke.Swap(true) {
			return errRestarting
		}
	}
	return nil
}

func (g *flakyGateway) WriteBlob(stream grpc.ClientStreamingServer[sandqv1.FileChunk, fleetv1.Content]) error {
	var all []byte
	for {
		chunk, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return stream.SendAndClose(&fleetv1.Content{Inline: all})
		case err != nil:
			return err
		case !g.broke.Swap(true):
			return errRestarting
		}
		all = append(all, chunk.GetData()...)
	}
}

func flakyBlobs(t *testing.T) (blobs, []byte) {
	t.Helper()
	gateway := &flakyGateway{blob: make([]byte, 2*chunkSize+1)}
	rand.Read(gateway.blob)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	fleetv1.RegisterBlobServiceServer(server, gateway)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close()) })
	return blobs{client: fleetv1.NewBlobServiceClient(conn), log: slog.New(slog.DiscardHandler)}, gateway.blob
}

func TestABrokenReadResumesWithoutRepeatingBytes(t *testing.T) {
	t.Parallel()
	b, blob := flakyBlobs(t)
	var got bytes.Buffer
	require.NoError(t, b.Read(t.Context(), nil, &got))
	require.True(t, bytes.Equal(blob, got.Bytes()))
}

func TestABrokenWriteStartsAgainFromTheBeginning(t *testing.T) {
	t.Parallel()
	b, blob := flakyBlobs(t)
	content, err := b.Write(t.Context(), bytes.NewReader(blob))
	require.NoError(t, err)
	require.True(t, bytes.Equal(blob, content.GetInline()))
}

func TestABrokenWriteThatCannotRewindFailsRatherThanStoreATail(t *testing.T) {
	t.Parallel()
	b, blob := flakyBlobs(t)
	_, err := b.Write(t.Context(), bytes.NewBuffer(blob))
	require.Equal(t, codes.Unavailable, status.Code(err))
}

func TestAStoppedAttemptDoesNotWaitForTheGateway(t *testing.T) {
	t.Parallel()
	b, blob := flakyBlobs(t)
	stopped := make(chan struct{})
	close(stopped)
	b.stopped = stopped
	_, err := b.Write(t.Context(), bytes.NewReader(blob))
	require.Equal(t, codes.Unavailable, status.Code(err))
}

func (g *flakyGateway) SaveFolders(stream fleetv1.BlobService_SaveFoldersServer) error {
	if !g.broke.Swap(true) {
		return errRestarting
	}
	return stream.SendAndClose(&emptypb.Empty{})
}

func TestACancelledJobsSaveOutlastsABreak(t *testing.T) {
	t.Parallel()
	b, _ := flakyBlobs(t)
	stopped := make(chan struct{})
	close(stopped)
	b.stopped = stopped
	require.NoError(t, b.Save(t.Context(), func(func(*fleetv1.FolderPart, error) bool) {}))
}

func TestAWaitForTheGatewayIsLoggedOnce(t *testing.T) {
	t.Parallel()
	var logged strings.Builder
	b, tries := blobs{log: slog.New(slog.NewTextHandler(&logged, nil))}, 0
	require.NoError(t, b.call(t.Context(), func() bool { return true }, func(context.Context) error {
		if tries++; tries < 3 {
			return errRestarting
		}
		return nil
	}))
	require.Equal(t, 1, strings.Count(logged.String(), "--gateway"))
}
