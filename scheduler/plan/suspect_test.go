package plan_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const trial = 30 * time.Second

// beside is a world with a long job of some age, and a suspect that has just been sent, for one worker.
func beside(t *testing.T, age time.Duration, options ...option) (w *world, worker uuid.UUID, long, suspect *store.QueuedJob) {
	t.Helper()
	t.Parallel()
	w = newWorld(t)
	worker, long = w.join(4, 100), w.submit(1, options...)
	w.settle()
	w.elapse(age, worker)
	suspect = w.submit(1, losses(2))
	w.settle()
	return w, worker, long, suspect
}

func TestASuspectStartsAtOnceBesideALongJobAndCostsItNothing(t *testing.T) {
	w, worker, long, suspect := beside(t, trial, attempts(2))
	require.Equal(t, worker, suspect.WorkerID)
	w.elapse(patience.Silence)
	require.Equal(t, sandqv1.State_LOST, w.results[suspect.ID].GetState())
	require.Zero(t, long.Losses)
}

func TestASuspectWaitsForAJobThatRunsOnce(t *testing.T) {
	w, worker, once, suspect := beside(t, trial, attempts(1))
	later := w.submit(1, attempts(1))
	w.elapse(2*trial, worker)
	require.Empty(t, suspect.WorkerID)
	w.report(success(), *once)
	w.settle()
	require.Equal(t, []uuid.UUID{worker, uuid.Nil}, []uuid.UUID{suspect.WorkerID, later.WorkerID})
}

func TestASuspectWaitsOutTheTrialOfAJobThatMayBeTheKiller(t *testing.T) {
	w, worker, _, suspect := beside(t, 0, losses(1))
	w.elapse(trial-time.Second, worker)
	require.Empty(t, suspect.WorkerID)
	w.elapse(time.Second, worker)
	require.Equal(t, worker, suspect.WorkerID)
}

func TestALongSuspectHoldsItsWorkerOnlyForATrialThatTheWorkerSurvives(t *testing.T) {
	w, worker, _, suspect := beside(t, trial)
	later := w.submit(1, interactive)
	w.elapse(trial-time.Second, worker)
	w.elapse(patience.Silence / 2)
	require.Zero(t, later.Attempt)
	w.elapse(time.Second, worker)
	require.Equal(t, worker, later.WorkerID)

	w.elapse(patience.Silence)
	require.Equal(t, sandqv1.State_LOST, w.results[suspect.ID].GetState())
	require.EqualValues(t, 1, later.Losses, "it may have been the killer")
}

func TestACheckpointClearsASuspect(t *testing.T) {
	w, worker, _, suspect := beside(t, trial)
	require.Equal(t, []uuid.UUID{suspect.ID}, w.plan.Charged())
	suspect.Losses = 0
	w.plan.Cleared([]store.QueuedJob{*suspect})
	later := w.submit(1)
	w.settle()
	require.Equal(t, worker, later.WorkerID)
	w.elapse(patience.Silence)
	require.Equal(t, [2]int32{1, 1}, [2]int32{suspect.Losses, later.Losses})
}

func TestASuspectEmptiesTheWorkerWhoseJobsInItsWayAreYoungest(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	busy := w.join(3, 100)
	endless := w.submit(1, tenant("long"))
	w.submit(2, attempts(1))
	w.settle()
	w.join(2, 100)
	w.submit(1, attempts(1))
	w.settle()
	w.submit(100, tenant("small"), attempts(1))
	w.settle()
	w.churn(2, *endless, busy)
	suspect := w.submit(1, losses(2))
	for i := 0; suspect.Assignment == 0; i++ {
		require.Less(t, i, 30)
		w.churn(1, *endless, busy)
	}
	require.Equal(t, busy, suspect.WorkerID)
}

func TestAJobThatKillsWorkersTakesNoRepeatableJobWithIt(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		var jobs []*store.QueuedJob
		for _, n := range rapid.SliceOfN(rapid.Int32Range(2, 4), 2, 6).Draw(t, "attempts") {
			jobs = append(jobs, w.submit(1, attempts(n)))
		}
		killer := rapid.SampledFrom(jobs).Draw(t, "killer")
		alive := map[uuid.UUID]bool{}
		// No other job ever ends.
		for i := 0; w.results[killer.ID] == nil; i++ {
			require.Less(t, i, 100, "the killer never ends")
			if len(alive) < 2 {
				alive[w.join(8, 100)] = true
			}
			w.settle()
			delete(alive, killer.WorkerID)
			w.elapse(10*time.Second, slices.Collect(maps.Keys(alive))...)
		}
		require.Len(t, w.results, 1)
	})
}

func TestAKillerCannotHideBehindASuspect(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	killer, innocent := w.submit(1), w.submit(1, losses(2), attempts(5))
	for i := 0; w.results[killer.ID] == nil; i++ {
		require.Less(t, i, 10)
		w.join(4, 100)
		w.settle()
		w.elapse(patience.Silence)
		require.Nil(t, w.results[innocent.ID])
	}
}

func TestASuspectThatHasComeAndGoneExcusesNoLaterDeath(t *testing.T) {
	w, _, long, suspect := beside(t, trial)
	w.report(success(), *suspect)
	w.settle()
	w.elapse(patience.Silence)
	require.EqualValues(t, 1, long.Losses)
}

func TestASuspectThatBreaksTheSandboxCostsALongJobNothing(t *testing.T) {
	w, _, long, suspect := beside(t, trial)
	w.report(fault, *suspect, *long)
	w.settle()
	require.Equal(t, sandqv1.State_LOST, w.results[suspect.ID].GetState())
	require.Zero(t, long.Losses)
}

func TestASlowKillerEndsLostAmongJobsThatNeverRunOut(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		killer, fuse := w.submit(1), rapid.IntRange(1, 12).Draw(t, "fuse")
		w.submit(10, attempts(rapid.Int32Range(2, 3).Draw(t, "attempts")))
		worker, ran := w.join(4, 100), 0
		for i := 0; w.results[killer.ID] == nil; i++ {
			require.Less(t, i, 500, "the killer never ends")
			w.elapse(10*time.Second, worker)
			if killer.WorkerID == worker {
				ran++
			}
			if ran == fuse {
				w.elapse(patience.Silence)
				worker, ran = w.join(4, 100), 0
			} else if others := slices.DeleteFunc(w.held(worker), func(j store.QueuedJob) bool { return j.ID == killer.ID }); len(others) > 0 {
				w.report(success(), others[0])
				w.submit(1, attempts(others[0].MaxAttempts))
				w.settle()
			}
		}
	})
}

func TestASuspectThatWaitsForAJobThatRunsOnceHoldsUpNoOrdinaryJob(t *testing.T) {
	w, worker, once, suspect := beside(t, trial, attempts(1))
	w.submit(20, tenant("b"))
	w.settle()
	require.Len(t, w.held(worker), 4)
	w.report(success(), *once)
	w.settle()
	require.Equal(t, worker, suspect.WorkerID)
}
