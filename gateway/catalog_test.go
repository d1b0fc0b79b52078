//go:build linux

package gateway

import (
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// join does as the scheduler does when it first hears a worker.
func (r *rig) join(runtime *sandqv1.Runtime) {
	offer := &fleetv1.Offer{Name: workerName, Runtimes: []*fleetv1.Runtime{fleetv1.Offered(runtime)}}
	require.NoError(r.t, r.lease.Commit(r.t.Context(), &store.Step{Joined: []store.Worker{{ID: store.NewID(), Offer: offer}}}))
}

func TestARuntimeIsRefusedUntilTheMomentThatAWorkerOffersIt(t *testing.T) {
	t.Parallel()
	r, job := newRig(t), &sandqv1.Job{Runtime: "gems"}
	r.submit(&sandqv1.Job{Language: "rust"}) // With no fleet yet, any built-in language may wait.
	r.join(&sandqv1.Runtime{Name: "python", Language: "python"})
	requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, job)), codes.InvalidArgument, "runtime: ", "one of python")
	requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, &sandqv1.Job{Language: "rust"})), codes.InvalidArgument, "one of python")

	r.join(&sandqv1.Runtime{Name: "gems", Language: "ruby"})
	e := r.get(r.submit(job))
	require.Equal(t, []string{"ruby", "gems"}, []string{e.Language, e.Runtime})
	require.Len(t, must(r.api.ListExecutions(r.admin, &sandqv1.ListExecutionsRequest{Language: "Ruby"}))(t).Executions, 1)
}

func TestANewFleetGetsTimeToOfferARuntime(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.join(&sandqv1.Runtime{Name: "python", Language: "python"})
	c, missed := newCatalog(Config{Store: r.store, Muster: time.Hour}), make(chan struct{})
	found := later(func() (string, error) {
		tries := 0
		return consult(t.Context(), c, time.Now(), func(runtimes *check.Runtimes) (string, error) {
			if tries++; tries == 2 {
				close(missed)
			}
			return runtimes.Language("ruby")
		})
	})
	<-missed
	r.join(&sandqv1.Runtime{Name: "ruby", Language: "ruby"})
	require.Equal(t, "ruby", must(found())(t))
}

func TestAListedRuntimeHasItsPackagesAfterItsWorkersHaveGone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	list := func() []*sandqv1.Runtime {
		return must(r.api.ListRuntimes(r.admin, &sandqv1.ListRuntimesRequest{}))(t).Runtimes
	}
	require.Empty(t, list())
	version := func(digest string) *sandqv1.Runtime {
		return &sandqv1.Runtime{Name: "ml", Language: "python", Digest: digest, Workers: 1, Packages: []*sandqv1.Package{{Name: "numpy", Version: digest}}}
	}
	versions := []*sandqv1.Runtime{version("1"), version("2")}
	require.NoError(t, r.bus.OnDescribe(t.Context(), versions))
	r.join(versions[0])
	r.join(versions[1])
	r.exec(`UPDATE workers SET heard_time = now() + '1 hour'`)
	requireSame(t, &sandqv1.ListRuntimesResponse{Runtimes: []*sandqv1.Runtime{version("2"), version("1")}}, &sandqv1.ListRuntimesResponse{Runtimes: list()})

	r.exec(`DELETE FROM workers`)
	last := version("2")
	last.Workers = 0
	requireSame(t, &sandqv1.ListRuntimesResponse{Runtimes: []*sandqv1.Runtime{last}}, &sandqv1.ListRuntimesResponse{Runtimes: list()})
}

func TestAWorkerCanReadAllThatIsTooLargeForASpec(t *testing.T) {
	t.Parallel()
	r, large := newRig(t), strings.Repeat("x", 200<<10)
	graded := &sandqv1.Job{Language: "c", Grading: &sandqv1.Grading{Checker: &sandqv1.Checker{Language: "sh", Code: large + "checker"}}}
	for range sandqv1.MaxCases {
		graded.Grading.Cases = append(graded.Grading.Cases, &sandqv1.Case{Stdin: large[:100]})
	}
	for blobs, job := range map[int]*sandqv1.Job{1: {Language: "python", TestCode: large}, 2: graded} {
		id := r.submit(job)
		spec := r.assign(id)
		require.Less(t, proto.Size(spec), 1<<10)
		require.Len(t, spec.Blobs(), blobs)
		for _, blob := range spec.Blobs() {
			read := must(joined(fleetv1.NewBlobServiceClient(r.conn).ReadBlob(r.as(r.keys.Token(uuid.MustParse(id), 1)), &fleetv1.ReadBlobRequest{Digest: blob.Digest})))(t)
			require.Len(t, read, int(blob.Size))
		}
	}
}
