//go:build linux

package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func checkpointed(from string) *sandqv1.Job {
	return &sandqv1.Job{Language: "python", Checkpoint: &sandqv1.CheckpointOptions{From: from}}
}

func TestTheNextAttemptFindsTheLastSaveAndTheLastTwoAreKept(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := r.start(checkpointed(""))
	require.Equal(t, []flat{{}}, first.restore())
	first.save(flat{}).save(flat{"a": "one"}).save(flat{"a": "two"})
	second := first.retry()
	requireStatus(t, first.trySave(partOf(0, flat{"a": "late"})), codes.PermissionDenied)
	require.Equal(t, []flat{{"a": "two"}}, second.restore())

	second.save(flat{"a": "two"})
	require.Equal(t, 1, r.count("queue WHERE losses = 1"), "a save that changes nothing is no progress")
	second.save(flat{"a": "three", "b": ""})
	require.Equal(t, 1, r.count("queue WHERE losses = 0"))
	require.Equal(t, 3, r.count("audit_entries WHERE type = 'execution.saved'"))
	r.awaitChunks(map[string]bool{"one": false, "two": true, "three": true})

	waited := later(func() (*sandqv1.Execution, error) {
		return r.api.WaitExecution(r.admin, &sandqv1.WaitExecutionRequest{Id: second.id})
	})
	r.eventually(func() bool { return len(r.gateway.service.waiters.executions.ids()) > 0 })
	second.end(&fleetv1.Outcome{State: sandqv1.State_TIMED_OUT})
	kept := must(waited())(t).Checkpoints
	require.Len(t, kept, 2)
	require.Equal(t, []int32{2, 2, 1, 1}, []int32{kept[0].Attempt, kept[0].Files, kept[1].Attempt, kept[1].Files})
	require.Equal(t, flat{"a": "three", "b": ""}, must(r.unpacked(r.admin, second.id))(t))
	require.Equal(t, flat{"a": "two"}, must(r.unpacked(r.admin, kept[1].Id))(t))

	seeded := r.start(checkpointed(kept[1].Id))
	require.Equal(t, []flat{{"a": "two"}}, seeded.restore())
	seeded.save(flat{"a": "two"})
	require.Equal(t, []flat{{"a": "two"}}, r.start(checkpointed(seeded.id)).restore(), "a seed is handed on, though unchanged")

	for _, stranger := range []context.Context{r.principal("bob", sandqv1.Role_SUBMITTER), r.otherTenant()} {
		requireStatus(t, errorOf(r.unpacked(stranger, kept[0].Id)), codes.NotFound)
		requireStatus(t, errorOf(r.api.SubmitExecution(stranger, checkpointed(second.id))), codes.NotFound, "checkpoint.from")
	}
}

func TestASaveNamesOnlyChunksThatItSendsOrTheJobHad(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start(checkpointed("")).save(flat{"a": "another job's"})
	a := r.start(checkpointed("")).save(flat{"old": "its own"})
	unsent := func(files flat) *fleetv1.FolderPart { return &fleetv1.FolderPart{Entries: partOf(0, files).Entries} }
	longer, longerUnsent := partOf(0, flat{"a": "short"}), unsent(flat{"a": "its own"})
	longer.Entries[0].Size++
	longerUnsent.Entries[0].Size++

	requireStatus(t, a.trySave(unsent(flat{"a": "another job's"})), codes.FailedPrecondition)
	requireStatus(t, a.trySave(longerUnsent), codes.FailedPrecondition)
	requireStatus(t, a.trySave(longer), codes.InvalidArgument)
	requireStatus(t, a.trySave(&fleetv1.FolderPart{Chunks: [][]byte{[]byte("unnamed")}}), codes.InvalidArgument)
	requireStatus(t, a.trySave(partOf(0, flat{"../a": "outside"})), codes.InvalidArgument, "../a")
	requireStatus(t, a.trySave(partOf(0, flat{"a": "of a broken save"}), partOf(1, flat{"a": ""})), codes.InvalidArgument, "folder")
	require.Equal(t, []flat{{"old": "its own"}}, a.restore())

	require.NoError(t, a.trySave(unsent(flat{"moved": "its own"})))
	a.save(flat{"x": "1"}).save(flat{"x": "2"})
	r.awaitChunks(map[string]bool{"of a broken save": false, "its own": false})
}

func TestASaveThatIsCutOffOrOvertakenByARetryStoresNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a := r.start(checkpointed("")).save(flat{"a": "before"})
	open := func(ctx context.Context, content string) fleetv1.BlobService_SaveFoldersClient {
		stream := must(a.blobs.SaveFolders(ctx))(t)
		require.NoError(t, stream.Send(partOf(0, flat{"a": content})))
		r.awaitChunks(map[string]bool{content: true})
		return stream
	}
	cut, stale := strings.Repeat("c", fleetv1.ChunkSize), strings.Repeat("s", fleetv1.ChunkSize)
	ctx, cancel := context.WithCancel(a.token)
	open(ctx, cut)
	cancel()
	stream := open(a.token, stale)
	next := a.retry()
	requireStatus(t, errorOf(stream.CloseAndRecv()), codes.PermissionDenied)
	require.Equal(t, []flat{{"a": "before"}}, next.restore())
	r.awaitChunks(map[string]bool{cut: false, stale: false})
}

func TestALargeFolderIsRestoredFromAnyMessageAndDownloadedWhole(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	files := flat{"large": strings.Repeat("x", 2*fleetv1.ChunkSize) + "end", strings.Repeat("\xff", 200): "not UTF-8"}
	for i := range 2500 {
		files[fmt.Sprint(i)] = strings.Repeat("y", i%3)
	}
	a := r.start(checkpointed("")).save(files)
	require.Equal(t, []flat{files}, a.restore())
	all := a.restoreParts(0)
	for _, skip := range []int{1, len(all) - 2, len(all)} {
		rest := a.restoreParts(skip)
		require.Len(t, rest, len(all)-skip)
		for i, part := range rest {
			requireSame(t, all[skip+i], part)
		}
	}
	require.Equal(t, files, must(r.unpacked(r.admin, a.id))(t))

	require.NoError(t, a.trySave(&fleetv1.FolderPart{Entries: []*fleetv1.Entry{
		{Path: []byte("d"), Kind: fleetv1.Entry_FOLDER}, {Path: []byte("d/l"), Kind: fleetv1.Entry_LINK, Target: []byte("/etc")},
	}}))
	require.Equal(t, flat{"d/": "", "d/l": "/etc"}, must(r.unpacked(r.admin, a.id))(t))
	for id, want := range map[string]int{a.id: http.StatusOK, "nothing": http.StatusNotFound} {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, r.url+"/v1/snapshots/"+id, nil))(t)
		request.Header.Set("Authorization", "Bearer "+r.secret)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.Equal(t, want == http.StatusOK, strings.Contains(string(must(io.ReadAll(response.Body))(t)), "d/l"))
		require.NoError(t, response.Body.Close())
		require.Equal(t, want, response.StatusCode)
	}
}
