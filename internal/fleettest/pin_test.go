//go:build linux

package fleettest

import (
	"context"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker"
)

// startVersion starts a worker whose runtimes all have its name for a digest.
func (f *fleet) startVersion(digest string, runtimes ...string) (stop func()) {
	offer := &fleetv1.Offer{Name: digest, Cpus: 1, MemoryMb: workerMemoryMB}
	for _, name := range runtimes {
		offer.Runtimes = append(offer.Runtimes, &fleetv1.Runtime{Name: name, Digest: digest})
	}
	w, err := worker.Start(worker.Config{Bus: f.bus, Offer: offer, Execute: f.execute, Logger: f.log})
	require.NoError(f.t, err)
	ctx, stopping := context.WithCancel(f.t.Context())
	stopped := make(chan struct{})
	context.AfterFunc(ctx, func() {
		w.Stop(ctx)
		close(stopped)
	})
	stop = func() {
		stopping()
		<-stopped
	}
	f.t.Cleanup(stop)
	f.await("the worker joins", func() bool { return len(f.query(`SELECT name FROM runtimes WHERE digest = $1`, digest)) > 0 })
	return stop
}

func submission(change func(*fleetv1.Spec)) *store.Submission {
	spec := &fleetv1.Spec{Language: "python", Limits: &sandqv1.Limits{Cpus: 1, MemoryMb: 1}}
	change(spec)
	return &store.Submission{ID: store.NewID(), By: submitter, Language: "python", Spec: spec, MaxAttempts: 3}
}

// extend adds jobs to a batch, and returns the digests that they ran on, or else why they did not.
func (f *fleet) extend(batch *sandqv1.Batch, count int32, checker string) map[string]bool {
	var jobs []*store.Submission
	var ids []uuid.UUID
	for i := range count {
		job := submission(func(spec *fleetv1.Spec) { spec.Grading = &fleetv1.Grading{Checker: &fleetv1.Checker{Runtime: checker}} })
		job.Position = audit.Position{Batch: uuid.MustParse(batch.Id), Index: batch.Size + i}
		jobs, ids = append(jobs, job), append(ids, job.ID)
	}
	require.NoError(f.t, f.store.AddToBatch(f.t.Context(), uuid.MustParse(batch.Id), batch.Size, jobs, false))
	batch.Size += count
	return f.endings(ids...)
}

func (f *fleet) endings(ids ...uuid.UUID) map[string]bool {
	f.awaitEnd(ids...)
	found := map[string]bool{}
	for _, id := range ids {
		e, err := f.store.Execution(f.t.Context(), submitter.Own(), id)
		require.NoError(f.t, err)
		found[e.Outcome.GetRuntimeDigest()+e.Outcome.GetMessage()] = true
	}
	return found
}

func (f *fleet) newBatch() *sandqv1.Batch {
	batch, err := f.store.CreateBatch(f.t.Context(), submitter.Own(), "")
	require.NoError(f.t, err)
	return batch
}

func (f *fleet) requireOnly(words string, endings map[string]bool) {
	f.t.Helper()
	require.Len(f.t, endings, 1)
	for ending := range endings {
		require.Contains(f.t, ending, words)
	}
}

func TestABatchStaysOnOneVersionThroughAnUpgradeAndAFailover(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.patience.Muster, f.patience.Return = 2*time.Second, time.Second
	f.startScheduler(f.bus, f.database)
	stopOld, batch := f.startVersion("old", "python"), f.newBatch()
	f.requireOnly("old", f.extend(batch, 1, ""))

	f.startVersion("new", "python", "c")
	require.Len(t, f.extend(f.newBatch(), 40, ""), 1, "a batch that begins on a mixed fleet")
	f.requireOnly("new", f.extend(f.newBatch(), 5, "c"))
	f.query(`UPDATE lease SET epoch = epoch + 1 RETURNING holder`)
	f.requireOnly("old", f.extend(batch, 40, ""))

	stopOld()
	f.requireOnly("began on python old, which no worker offers any more", f.extend(batch, 2, ""))
	f.requireOnly("no worker has rust", f.extend(f.newBatch(), 1, "rust"))
}

func TestOnlyAJobThatHasSavedKeepsToItsVersion(t *testing.T) {
	t.Parallel()
	for want, saves := range map[string]bool{"new": false, "began on python old": true} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			f.patience.Muster, f.patience.Return = time.Second, time.Second
			f.startScheduler(f.bus, f.database)
			stopOld := f.startVersion("old", "python")
			job := submission(func(spec *fleetv1.Spec) { spec.Code, spec.Saving = fleetv1.Inline([]byte(blocks)), &fleetv1.Saving{} })
			require.NoError(t, f.store.Accept(t.Context(), []*store.Submission{job}))
			f.await("the job starts", func() bool { return f.started(job.ID) > 0 })
			if saves {
				attempt, err := f.store.CurrentAttempt(t.Context(), job.ID, 1)
				require.NoError(t, err)
				require.NoError(t, f.store.CommitSave(t.Context(), attempt, &store.Save{}))
			}
			f.startVersion("new", "python")
			stopOld()
			f.letGo()
			f.requireOnly(want, f.endings(job.ID))
		})
	}
}
