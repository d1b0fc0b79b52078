package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/saves"
)

const (
	chunkSize      = 256 << 10
	blobRetryDelay = 500 * time.Millisecond
	// stoppedSaveRetries let a cancelled job's save outlast the restart of a gateway.
	stoppedSaveRetries = 60
)

// blobs moves one attempt's content through a gateway. It waits out an outage of the gateway or of
// Postgres, since giving up would throw away a job that may have run for days.
type blobs struct {
	client fleetv1.BlobServiceClient
	token  string
	log    *slog.Logger
	// stopped is closed once the attempt has been told to stop. The waiting then ends, but for a save's.
	stopped <-chan struct{}
}

// Read copies a blob to w. After a break it passes over what w already has.
func (b blobs) Read(ctx context.Context, digest []byte, w io.Writer) error {
	var written int
	return b.call(ctx, always, func(ctx context.Context) error {
		stream, err := b.client.ReadBlob(ctx, &fleetv1.ReadBlobRequest{Digest: digest})
		for skip := written; err == nil; {
			var chunk *sandqv1.FileChunk
			if chunk, err = stream.Recv(); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				break
			}
			seen := min(skip, len(chunk.GetData()))
			skip -= seen
			var n int
			n, err = w.Write(chunk.GetData()[seen:])
			written += n
		}
		return fmt.Errorf("reading a blob from the gateway: %w", err)
	})
}

// Write stores what r holds. It can start again after a break only if r can seek.
func (b blobs) Write(ctx context.Context, r io.Reader) (content *fleetv1.Content, err error) {
	var read int64
	rewind := func() bool {
		if seeker, ok := r.(io.Seeker); ok {
			if _, err := seeker.Seek(-read, io.SeekCurrent); err == nil {
				read = 0
			}
		}
		return read == 0
	}
	err = b.call(ctx, rewind, func(ctx context.Context) error {
		stream, err := b.client.WriteBlob(ctx)
		for err == nil {
			// gRPC may still be using a message after Send, so each has its own buffer.
			chunk := make([]byte, chunkSize)
			n, readErr := io.ReadFull(r, chunk)
			read += int64(n)
			if readErr != nil && !errors.Is(readErr, io.EOF) && !errors.Is(readErr, io.ErrUnexpectedEOF) {
				return fmt.Errorf("reading a job's output: %w", readErr)
			}
			// When Send gives io.EOF, the reason comes with the reply.
			if err = stream.Send(&sandqv1.FileChunk{Data: chunk[:n]}); errors.Is(err, io.EOF) || err == nil && readErr != nil {
				if content, err = stream.CloseAndRecv(); err == nil {
					return nil
				}
			}
		}
		return fmt.Errorf("writing a blob to the gateway: %w", err)
	})
	return content, err
}

// Append stores output.
func (b blobs) Append(ctx context.Context, pieces []*fleetv1.Printed) error {
	return b.call(ctx, always, func(ctx context.Context) error {
		_, err := b.client.AppendOutput(ctx, &fleetv1.AppendOutputRequest{Pieces: pieces})
		return err
	})
}

// Secrets fetches the job's.
func (b blobs) Secrets(ctx context.Context) (values map[string]string, err error) {
	err = b.call(ctx, always, func(ctx context.Context) error {
		reply, err := b.client.ReadSecrets(ctx, &emptypb.Empty{})
		values = reply.GetValues()
		return err
	})
	return values, err
}

// Record has connections audited.
func (b blobs) Record(ctx context.Context, connections []*fleetv1.Connection) error {
	return b.call(ctx, always, func(ctx context.Context) error {
		_, err := b.client.RecordConnections(ctx, &fleetv1.RecordConnectionsRequest{Connections: connections})
		return err
	})
}

// Restore passes each part to receive once, whatever breaks there are.
func (b blobs) Restore(ctx context.Context, receive func(*fleetv1.FolderPart) error) error {
	var received int64
	return b.call(ctx, always, func(ctx context.Context) error {
		stream, err := b.client.RestoreFolders(ctx, &fleetv1.RestoreFoldersRequest{Skip: received})
		for err == nil {
			var part *fleetv1.FolderPart
			if part, err = stream.Recv(); errors.Is(err, io.EOF) {
				return nil
			} else if err == nil {
				received, err = received+1, receive(part)
			}
		}
		return err
	})
}

// Save starts again after a break.
func (b blobs) Save(ctx context.Context, parts iter.Seq2[*fleetv1.FolderPart, error]) error {
	stopped, retries := b.stopped, stoppedSaveRetries
	b.stopped = nil
	patient := func() bool {
		select {
		case <-stopped:
			retries--
		default:
		}
		return retries >= 0
	}
	err := b.call(ctx, patient, func(ctx context.Context) error {
		stream, err := b.client.SaveFolders(ctx)
		if err != nil {
			return err
		}
		for part, err := range parts {
			if err != nil {
				return err
			}
			if err := stream.Send(part); errors.Is(err, io.EOF) {
				break // The reason comes with the reply.
			} else if err != nil {
				return err
			}
		}
		_, err = stream.CloseAndRecv()
		return err
	})
	if code := status.Code(err); code == codes.ResourceExhausted || code == codes.InvalidArgument {
		return saves.Refusal(status.Convert(err).Message())
	}
	return err
}

func always() bool { return true }

// call repeats try for as long as the gateway is unavailable and again allows.
func (b blobs) call(ctx context.Context, again func() bool, try func(context.Context) error) error {
	ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+b.token)
	for warned := false; ; warned = true {
		tryCtx, cancel := context.WithCancel(ctx)
		err := try(tryCtx)
		cancel()
		if status.Code(err) != codes.Unavailable || !again() {
			return err
		}
		if !warned {
			b.log.Warn("a job is waiting for a gateway; if one is up, check --gateway", "error", err)
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-b.stopped:
			return err
		case <-time.After(blobRetryDelay):
		}
	}
}
