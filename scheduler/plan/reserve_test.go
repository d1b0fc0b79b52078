package plan_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/store"
	"github.com/sandq-dev/sandq/scheduler/plan"
)

func TestACancelledJobGivesUpTheWorkerThatItReserved(t *testing.T) {
	t.Parallel()
	for _, behind := range []int{0, plan.LineLength} {
		w := newWorld(t)
		w.join(2, 100)
		w.submit(1, tenant("long"))
		w.settle()
		large := w.submit(1, cpus(2))
		w.submit(behind)
		w.settle()
		w.submit(1, tenant("b"))
		w.settle()
		require.Len(t, w.assigned, 1)

		w.queue = slices.DeleteFunc(w.queue, func(job *store.QueuedJob) bool { return job == large })
		var fronts []store.Front
		for _, job := range slices.CompactFunc(slices.Clone(w.queue[1:]), func(a, b *store.QueuedJob) bool { return a.Line == b.Line }) {
			fronts = append(fronts, store.Front{Line: job.Line, From: job.ID})
		}
		w.plan.Surveyed(fronts...)
		w.settle()
		require.Len(t, w.assigned, 2, "with %d behind it", behind)
	}
}

func TestATenantsLargeJobsDoNotReserveTheWholeFleet(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for range 3 {
		w.join(2, 100)
	}
	w.submit(3, tenant("long"))
	w.settle()
	w.submit(3, cpus(2))
	w.settle()
	w.submit(3, tenant("b"))
	w.settle()
	require.Len(t, w.assigned, 5, "all but one of the free processors are in use")
}

func TestCallsInTheSpareSlotDoNotStarveALargeJob(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.join(2, 100)
	w.submit(2, interactive)
	w.settle()
	large := w.submit(1, interactive, cpus(2))
	w.submit(20, interactive)
	w.settle()
	for range 3 {
		w.finishOldest()
	}
	require.NotZero(t, large.Attempt)
}
