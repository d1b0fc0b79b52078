//go:build linux

package gateway

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func send[R any](data []byte) func(grpc.ClientStreamingClient[sandqv1.FileChunk, R], error) (*R, error) {
	return func(stream grpc.ClientStreamingClient[sandqv1.FileChunk, R], err error) (*R, error) {
		if err != nil {
			return nil, err
		}
		for piece := range slices.Chunk(data, 300_001) {
			if stream.Send(&sandqv1.FileChunk{Data: piece}) != nil {
				break
			}
		}
		return stream.CloseAndRecv()
	}
}

func joined(stream grpc.ServerStreamingClient[sandqv1.FileChunk], err error) ([]byte, error) {
	chunks, err := drain(stream, err)
	data := []byte{}
	for _, chunk := range chunks {
		data = append(data, chunk.Data...)
	}
	return data, err
}

func (r *rig) upload(ctx context.Context, data []byte) (*sandqv1.File, error) {
	return send[sandqv1.File](data)(r.api.UploadFile(ctx))
}

func (r *rig) download(ctx context.Context, id string) ([]byte, error) {
	return joined(r.api.DownloadFile(ctx, &sandqv1.DownloadFileRequest{Id: id}))
}

func TestFilesComeBackExactlyWhereverChunksEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, size := range []int{0, 1, 1<<20 - 1, 1 << 20, 1<<20 + 1, 2 << 20} {
		data := noise(size)
		file := must(r.upload(r.admin, data))(t)
		require.EqualValues(t, size, file.Size)
		require.Equal(t, fmt.Sprintf("%x", sha256.Sum256(data)), file.Sha256)
		require.True(t, bytes.Equal(data, must(r.download(r.admin, file.Id))(t)), size)
	}
	chunks := r.count("chunks")
	must(r.upload(r.admin, noise(2<<20)))(t)
	require.Equal(t, chunks, r.count("chunks"), "the same content was stored twice")
}

func TestAFileAlteredInPostgresIsNotPassedOffAsWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	file := must(r.upload(r.admin, noise(2<<20+1)))(t)
	r.exec("UPDATE blobs SET chunks = ARRAY[chunks[2], chunks[1], chunks[3]]")
	requireStatus(t, errorOf(r.download(r.admin, file.Id)), codes.Internal)

	response, err := http.DefaultClient.Do(r.request("GET", "/v1/files/"+file.Id, nil))
	require.NoError(t, err)
	defer response.Body.Close()
	require.ErrorIs(t, errorOf(io.ReadAll(response.Body)), io.ErrUnexpectedEOF)
}

func TestAStreamPastItsLimitIsRefused(t *testing.T) {
	t.Parallel()
	endless := &chunkReader{limit: 3 << 20, receive: func() (*sandqv1.FileChunk, error) { return &sandqv1.FileChunk{Data: make([]byte, 1<<20)}, nil }}
	n, err := io.Copy(io.Discard, endless)
	require.EqualValues(t, 3<<20, n)
	require.ErrorContains(t, err, "3 MiB")
}

func TestOutputFilesThatDoNotFitAResultAreFetchedByID(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, big, err := r.store.AddUpload(t.Context(), store.Scope{Tenant: tenant}, bytes.NewReader(make([]byte, 9<<20)))
	require.NoError(t, err)
	id := r.submit(python("1"))
	r.finish(id, &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Files: []*fleetv1.File{
		{Path: "a", Content: big}, {Path: "b", Content: big}, {Path: "c", Content: inline("small")},
	}})
	files := r.get(id).Result.Files
	require.Equal(t, []int{9 << 20, 0, 5}, []int{len(files[0].Data), len(files[1].Data), len(files[2].Data)})
	require.Equal(t, 9<<20, len(must(r.download(r.admin, files[1].FileId))(t)))
	requireStatus(t, errorOf(r.download(r.admin, id+".3")), codes.NotFound)
	requireStatus(t, errorOf(r.download(r.admin, id+".-1")), codes.NotFound)

	next := &sandqv1.Job{Language: "bash", Files: []*sandqv1.InputFile{{Path: "b", FileId: files[1].FileId}, {Path: "c", FileId: files[2].FileId}}}
	spec := r.assign(r.submit(next))
	requireSame(t, big, spec.Files[0].Content)
	requireSame(t, inline("small"), spec.Files[1].Content)
}

func TestATokenReachesOnlyItsAttemptsContentAndOnlyWhileItLasts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	blobs, stdin := fleetv1.NewBlobServiceClient(r.conn), noise(1<<20+7)
	read := func(ctx context.Context, digest []byte) ([]byte, error) {
		return joined(blobs.ReadBlob(ctx, &fleetv1.ReadBlobRequest{Digest: digest}))
	}
	id := r.submit(&sandqv1.Job{Language: "bash", StdinBytes: stdin})
	digest, worker := new(sha256.Sum256(stdin))[:], r.as(r.keys.Token(uuid.MustParse(id), 1))
	requireStatus(t, errorOf(read(r.as(r.keys.Token(uuid.MustParse(id), 0)), digest)), codes.PermissionDenied)

	r.assign(id)
	require.True(t, bytes.Equal(stdin, must(read(worker, digest))(t)))
	written := must(send[fleetv1.Content]([]byte("output"))(blobs.WriteBlob(worker)))(t)
	requireStatus(t, errorOf(read(worker, written.Digest)), codes.NotFound)
	requireStatus(t, errorOf(read(r.admin, digest)), codes.Unauthenticated)
	requireStatus(t, errorOf(r.api.GetCaller(worker, &sandqv1.GetCallerRequest{})), codes.Unauthenticated)

	r.record(id, &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Stdout: written})
	require.Equal(t, "output", r.get(id).Result.Stdout)
	requireStatus(t, errorOf(read(worker, digest)), codes.PermissionDenied)
	requireStatus(t, errorOf(send[fleetv1.Content](stdin)(blobs.WriteBlob(worker))), codes.PermissionDenied)
}

func TestAJobIsPlacedWithRoomForItsInput(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	file := must(r.upload(r.admin, make([]byte, 3<<19)))(t)
	id := r.submit(&sandqv1.Job{
		Language: "bash", StdinBytes: make([]byte, 3<<19), Limits: &sandqv1.Limits{MemoryMb: 100},
		Files: []*sandqv1.InputFile{{Path: "data", FileId: file.Id}},
	})
	require.Equal(t, 1, r.count("queue WHERE memory_mb = 103"))
	require.EqualValues(t, 103, r.assign(id).NeedMemoryMB())
}
