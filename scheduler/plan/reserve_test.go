package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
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
				w.report(success(), held[0])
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
	w.report(success(), w.held(stuck)[1])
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

func TestJobsForABusyLabelledWorkerDoNotStarveALargeJobBehindThem(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	gpu, plain := w.join(4, 100), w.join(4, 100)
	w.offers[gpu].Labels = map[string]string{"gpu": "a"}
	w.submit(50, labels("gpu=a"))
	w.submit(4)
	large := w.submit(1, cpus(4))
	w.submit(50)
	w.settle()
	w.churn(4, store.QueuedJob{}, plain)
	require.Equal(t, plain, large.WorkerID)
}

func TestSmallJobsDoNotStarveALargeOneByFillingTheirTenantsCeiling(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.quotas = map[string]*sandqv1.Quota{"a": {Weight: 1, RunningJobs: 2}}
	workers := []uuid.UUID{w.join(8, 100), w.join(8, 100), w.join(8, 100)}
	w.submit(500, tenant("b"))
	w.settle()
	large := w.submit(1, cpus(8))
	w.submit(500)
	for i := 0; large.Attempt == 0; i++ {
		require.Less(t, i, 40)
		w.churn(1, store.QueuedJob{}, workers...)
	}
}

func TestCallsWithRoomElsewhereLetAWorkerEmptyForABatchsLargeJob(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.join(4, 100)
	w.join(4, 100)
	w.submit(3, interactive, tenant("b"))
	w.settle()
	large := w.submit(1, cpus(4))
	for i := 0; large.Attempt == 0; i++ {
		require.Less(t, i, 20)
		w.submit(1, interactive, tenant("b"))
		w.settle()
		w.now = w.now.Add(time.Second)
		w.report(success(), w.held(uuid.Nil)[0])
		w.settle()
	}
}
