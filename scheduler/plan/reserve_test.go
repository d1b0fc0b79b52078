package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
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

// churn has each worker finish its oldest job, once a minute, but for the endless one.
func (w *world) churn(minutes int, endless store.QueuedJob, workers ...uuid.UUID) {
	for range minutes {
		w.now = w.now.Add(time.Minute)
		for _, worker := range workers {
			held := slices.DeleteFunc(w.held(worker), func(job store.QueuedJob) bool { return job.ID == endless.ID })
			if len(held) > 0 {
				w.report(success, held[0])
				w.settle()
			}
		}
	}
}

func TestALargeJobDoesNotWaitOnTheWorkerWithAnEndlessJob(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stuck := w.join(2, 100)
	endless := w.submit(1, tenant("long"))
	w.settle()
	others := []uuid.UUID{w.join(2, 100), w.join(2, 100)}
	w.submit(5, tenant("small"))
	w.settle()
	w.report(success, w.held(stuck)[1])
	large := w.submit(1, cpus(2))
	w.settle()
	w.submit(100, tenant("small"))
	w.churn(2, *endless, others...)
	require.NotZero(t, large.Attempt)
}

func TestAReservationMovesOnFromAYoungJobThatTurnsOutEndless(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	busy := w.join(4, 100)
	w.submit(100, tenant("small"))
	w.settle()
	w.join(4, 100)
	endless, large := w.submit(1, interactive, tenant("long")), w.submit(1, interactive, cpus(4), attempts(1))
	w.settle()
	w.churn(30, *endless, busy)
	require.Equal(t, busy, large.WorkerID)
}

func TestASuspectJobDoesNotWaitOnTheWorkerWithAnEndlessJob(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.join(1, 100)
	w.submit(1, tenant("long"))
	w.settle()
	busy := w.join(2, 100)
	w.submit(100, tenant("small"))
	// Its jobs are quick, so it always has more than it has processors for.
	for range 3 {
		w.settle()
		w.report(success, w.held(busy)...)
	}
	w.settle()
	suspect := w.submit(1, func(j *store.QueuedJob) { j.Attempt, j.Losses = 2, 2 })
	for range len(w.held(busy)) {
		w.report(success, w.held(busy)[0])
		w.settle()
	}
	require.Equal(t, busy, suspect.WorkerID)
}
