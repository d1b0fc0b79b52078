//go:build linux

package fleettest

import (
	"context"
	"math"
	"sync"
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

// backlog makes a tenant with a batch waiting.
func (f *fleet) backlog(name string, weight int32, size int) {
	ctx, owner := f.t.Context(), store.Actor{Tenant: name, Principal: "admin"}
	quota := &sandqv1.Quota{Weight: weight, RunningJobs: math.MaxInt32, QueuedJobs: math.MaxInt32, StoredBytes: math.MaxInt64}
	_, err := f.store.CreateTenant(ctx, submitter, &sandqv1.Tenant{Name: name, Quota: quota})
	require.NoError(f.t, err)
	batch, err := f.store.CreateBatch(ctx, owner.Own(), "")
	require.NoError(f.t, err)
	id, jobs := uuid.MustParse(batch.GetId()), make([]*store.Submission, size)
	for i := range jobs {
		jobs[i] = &store.Submission{
			ID: store.NewID(), By: owner, Position: audit.Position{Batch: id, Index: int32(i)}, Language: "python", MaxAttempts: 3,
			Spec: &fleetv1.Spec{Language: "python", Limits: &sandqv1.Limits{Cpus: 1, MemoryMb: 1}},
		}
	}
	require.NoError(f.t, f.store.AddToBatch(ctx, id, 0, jobs, true))
}

// Taking turns by the job would give the slow tenant 95%, and ignoring the weights 50%.
func TestRealWorkersGiveSlotTimeByWeight(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	const enough = 24 * time.Second
	lengths := map[string]time.Duration{"slow": 200 * time.Millisecond, "quick": 10 * time.Millisecond}
	f.backlog("slow", 1, 200)
	f.backlog("quick", 3, 2500)

	var mu sync.Mutex
	had := map[string]time.Duration{}
	execute := func(_ context.Context, a *fleetv1.Assignment, _ *fleetv1.Spec) (*fleetv1.Outcome, error) {
		began := time.Now()
		time.Sleep(lengths[a.GetTenant()])
		mu.Lock()
		defer mu.Unlock()
		if had["slow"]+had["quick"] < enough {
			had[a.GetTenant()] += time.Since(began)
		}
		return &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED}, nil
	}
	f.startScheduler(f.bus, f.database)
	for range 2 {
		offer := &fleetv1.Offer{Name: "w", Cpus: 2, MemoryMb: 1000, Runtimes: []*fleetv1.Runtime{{Name: "python"}}}
		w, err := worker.Start(worker.Config{Bus: f.bus, Offer: offer, Execute: execute, Logger: f.log})
		require.NoError(t, err)
		t.Cleanup(func() { w.Stop(t.Context()) })
	}
	var share float64
	f.await("enough slot time is given out", func() bool {
		mu.Lock()
		defer mu.Unlock()
		share = float64(had["slow"]) / float64(enough)
		return had["slow"]+had["quick"] >= enough
	})
	require.InDelta(t, 0.25, share, 0.08)
}

func TestAWorkerThatIsNotHeardIsListedAsSilent(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startScheduler(f.bus, f.database)
	id := uuid.New()
	listedAs := func(state sandqv1.WorkerState) bool {
		workers, err := f.store.Workers(t.Context())
		return err == nil && len(workers) == 1 && workers[0].GetState() == state
	}
	f.await("it is up", func() bool {
		f.bus.Heartbeat(id, &fleetv1.Heartbeat{WorkerId: id[:], Offer: &fleetv1.Offer{Name: "w", Cpus: 1, MemoryMb: 1}})
		return listedAs(sandqv1.WorkerState_UP)
	})
	f.await("it is silent", func() bool { return listedAs(sandqv1.WorkerState_SILENT) })
}

func TestUsageFollowsAJobThroughItsSetbacks(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	id := f.submit(1, "job")[0]
	lease, err := f.store.AcquireLease(t.Context(), "leader", time.Hour)
	require.NoError(t, err)
	first, second := handout(id), handout(id)
	second.Handouts[0].Assignments[0].Job.Attempt = 2
	lost := &store.Ending{ID: id, Tenant: tenant, Attempt: 2, Worker: "w", Outcome: fleetv1.Unrun(sandqv1.State_LOST, "")}
	var seen [][2]int64
	for _, step := range []*store.Step{
		first, first, // The second time it is not waiting, and nothing changes.
		{Setbacks: []store.Setback{{Job: first.Handouts[0].Assignments[0].Job}}},
		second,
		{Setbacks: []store.Setback{{Job: second.Handouts[0].Assignments[0].Job, Cause: "lost", Final: true}}, Endings: []*store.Ending{lost}},
	} {
		require.NoError(t, lease.Commit(t.Context(), step))
		now, err := f.store.Tenant(t.Context(), tenant)
		require.NoError(t, err)
		seen = append(seen, [2]int64{now.GetUsage().GetQueuedJobs(), now.GetUsage().GetRunningJobs()})
	}
	require.Equal(t, [][2]int64{{0, 1}, {0, 1}, {1, 0}, {0, 1}, {0, 0}}, seen)
}
