//go:build linux

package gateway

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A running is an attempt for which the test plays the worker.
type running struct {
	*rig
	id     string
	number int32
	spec   *fleetv1.Spec
	token  context.Context
	blobs  fleetv1.BlobServiceClient
}

func (r *rig) start(job *sandqv1.Job) *running { return r.begin(r.submit(job)) }

func (r *rig) begin(id string) *running {
	return &running{r, id, 1, r.assign(id), r.as(r.keys.Token(uuid.MustParse(id), 1)), fleetv1.NewBlobServiceClient(r.conn)}
}

// retry loses the attempt, and returns the next.
func (a *running) retry() *running {
	a.exec(`UPDATE queue SET attempt = attempt + 1, losses = losses + 1 WHERE id = $1`, a.id)
	next := *a
	next.number++
	next.token = a.as(a.keys.Token(uuid.MustParse(a.id), next.number))
	return &next
}

func (a *running) end(outcome *fleetv1.Outcome) {
	a.exec(`UPDATE queue SET losses = max_attempts WHERE id = $1`, a.id) // Or it could not be LOST.
	e := &store.Ending{ID: uuid.MustParse(a.id), Tenant: tenant, Attempt: a.number, Worker: workerName, Outcome: outcome}
	require.NoError(a.t, a.lease.Commit(a.t.Context(), &store.Step{Endings: []*store.Ending{e}}))
	a.bus.Finished(&fleetv1.Finished{Executions: []*fleetv1.FinishedExecution{{ExecutionId: e.ID[:], Outcome: outcome, Attempt: a.number}}})
}

// flat is a folder of files without subfolders: their contents by name.
type flat = map[string]string

func fileEntry(name, content string) (*fleetv1.Entry, [][]byte) {
	entry := &fleetv1.Entry{Path: []byte(name), Mode: 0o644, Size: int64(len(content))}
	chunks := slices.Collect(slices.Chunk([]byte(content), fleetv1.ChunkSize))
	for _, chunk := range chunks {
		entry.Chunks = append(entry.Chunks, new(sha256.Sum256(chunk))[:])
	}
	return entry, chunks
}

func partOf(folder int32, files flat) *fleetv1.FolderPart {
	part := &fleetv1.FolderPart{Folder: folder}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entry, chunks := fileEntry(name, files[name])
		part.Entries, part.Chunks = append(part.Entries, entry), append(part.Chunks, chunks...)
	}
	return part
}

func (a *running) trySave(parts ...*fleetv1.FolderPart) error {
	stream := must(a.blobs.SaveFolders(a.token))(a.t)
	for _, part := range parts {
		if stream.Send(part) != nil {
			break
		}
	}
	return errorOf(stream.CloseAndRecv())
}

// save sends the job's folders, each of which it may write, in full.
func (a *running) save(folders ...flat) *running {
	var parts []*fleetv1.FolderPart
	for i, files := range folders {
		parts = append(parts, partOf(int32(i), files))
	}
	require.NoError(a.t, a.trySave(parts...))
	return a
}

func (a *running) restoreParts(skip int) []*fleetv1.FolderPart {
	return must(receiveAll(a.blobs.RestoreFolders(a.token, &fleetv1.RestoreFoldersRequest{Skip: int64(skip)})))(a.t)
}

func (a *running) restore() []flat {
	folders := make([]flat, len(a.spec.Folders))
	whole := make([]fleetv1.FolderPart, len(folders))
	for _, part := range a.restoreParts(0) {
		into := &whole[part.Folder]
		into.Entries, into.Chunks = append(into.Entries, part.Entries...), append(into.Chunks, part.Chunks...)
	}
	for i := range folders {
		folders[i] = flat{}
		chunks := whole[i].Chunks
		for _, e := range whole[i].Entries {
			folders[i][string(e.Path)], chunks = string(bytes.Join(chunks[:len(e.Chunks)], nil)), chunks[len(e.Chunks):]
		}
		require.Empty(a.t, chunks)
	}
	return folders
}

func receiveAll[T any](stream grpc.ServerStreamingClient[T], err error) (all []*T, _ error) {
	for err == nil {
		var message *T
		if message, err = stream.Recv(); err == nil {
			all = append(all, message)
		}
	}
	if errors.Is(err, io.EOF) {
		return all, nil
	}
	return all, err
}

// unpacked downloads a snapshot. A link stands as its target.
func (r *rig) unpacked(ctx context.Context, id string) (flat, error) {
	chunks, err := receiveAll(r.api.DownloadSnapshot(ctx, &sandqv1.DownloadSnapshotRequest{Id: id}))
	var whole bytes.Buffer
	for _, chunk := range chunks {
		whole.Write(chunk.Data)
	}
	files := flat{}
	for archive := tar.NewReader(&whole); err == nil; {
		var header *tar.Header
		if header, err = archive.Next(); errors.Is(err, io.EOF) {
			return files, nil
		} else if err == nil {
			files[header.Name] = header.Linkname + string(must(io.ReadAll(archive))(r.t))
		}
	}
	return nil, err
}

// awaitChunks waits until exactly these contents, of a chunk each, are stored or not.
func (r *rig) awaitChunks(stored map[string]bool) {
	r.t.Helper()
	for content, want := range stored {
		r.eventually(func() bool {
			// The gateway's chores do the same, but only each second.
			assert.NoError(r.t, errors.Join(r.store.ReleaseFolders(r.admin), errorOf(r.store.Collect(r.admin))))
			return want == (r.count("chunks WHERE digest = sha256($1)", []byte(content)) > 0)
		})
	}
}
