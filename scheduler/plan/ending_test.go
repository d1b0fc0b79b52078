package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// running is a world with one job on one worker.
func running(t *testing.T, options ...option) (w *world, worker uuid.UUID, job *store.QueuedJob) {
	t.Helper()
	t.Parallel()
	w = newWorld(t)
	worker, job = w.join(1, 100), w.submit(1, options...)
	w.settle()
	return w, worker, job
}

func TestSilenceBeforeATermDoesNotCountAgainstAWorker(t *testing.T) {
	w, _, job := running(t)
	w.elapse(patience.Silence - time.Second)
	w.now = w.now.Add(72 * time.Hour)
	w.newTerm()
	w.elapse(patience.Silence - time.Second)
	require.Zero(t, job.Losses)
	w.elapse(time.Second)
	require.EqualValues(t, 1, job.Losses)
}

func TestAJobThatKeepsLosingAttemptsEndsLost(t *testing.T) {
	w, _, job := running(t)
	for range 3 {
		require.Empty(t, w.results)
		w.report(fault, *job)
		w.settle()
	}
	require.Equal(t, sandqv1.State_LOST, w.results[job.ID].GetState())
	require.Contains(t, w.results[job.ID].GetMessage(), fault.GetFault())
}

func TestHandingBackCostsNoAttempt(t *testing.T) {
	w, _, job := running(t, attempts(1))
	w.report(returned, *job)
	w.settle()
	require.EqualValues(t, 2, job.Attempt)
	require.Zero(t, job.Losses)
}

func TestADrainCostsALastAttemptNothingUnlessItIsTheOnlyOne(t *testing.T) {
	w, _, last := running(t, losses(2))
	w.join(1, 100)
	once := w.submit(1, attempts(1))
	w.settle()
	w.report(drained, *last, *once)
	w.settle()
	require.Equal(t, [2]int32{4, 2}, [2]int32{last.Attempt, last.Losses})
	require.Equal(t, sandqv1.State_LOST, w.results[once.ID].GetState())
}

func TestAWorkerKeepsAResultUntilItIsCommitted(t *testing.T) {
	w, worker, job := running(t)
	w.report(success(), *job)
	require.Equal(t, []uint64{job.Assignment}, w.plan.Directive(worker).GetHold())
	w.settle()
	require.Empty(t, w.plan.Directive(worker).GetHold())
}

func TestAnAssignmentThatNeverArrivedIsSentAgainUnchanged(t *testing.T) {
	w, worker, job := running(t)
	emptyHanded := &fleetv1.Heartbeat{Offer: w.offers[worker]}
	missing, err := w.plan.Heartbeat(worker, emptyHanded, w.now)
	require.NoError(t, err)
	require.Empty(t, missing, "it may still be on its way")
	missing, err = w.plan.Heartbeat(worker, emptyHanded, w.now.Add(time.Second))
	require.NoError(t, err)
	require.Equal(t, []store.QueuedJob{*job}, missing)
}

func TestAResultFromAWorkerGivenUpIsNotRecorded(t *testing.T) {
	w, _, job := running(t)
	first := *job
	w.elapse(patience.Silence)
	w.report(success(), first, first)
	w.settle()
	require.Empty(t, w.results)
	require.Equal(t, []store.LateResult{{ID: job.ID, Attempt: 1, State: sandqv1.State_SUCCEEDED}}, w.late)
}

func TestACancelledJobIsNotRetried(t *testing.T) {
	w, worker, job := running(t)
	require.Equal(t, []uuid.UUID{worker}, w.plan.Cancel([]store.QueuedJob{*job}))
	require.Equal(t, []uint64{job.Assignment}, w.plan.Directive(worker).GetCancel())
	w.elapse(patience.Silence)
	require.Equal(t, sandqv1.State_CANCELLED, w.results[job.ID].GetState())
}

func TestAWorkerCannotCancelAJobByItself(t *testing.T) {
	w, _, job := running(t)
	w.report(stopped, *job)
	w.settle()
	require.Empty(t, w.results)
	require.EqualValues(t, 2, job.Attempt)
}

func TestAWorkerThatLeavesIsChargedOnlyForWhatItReceived(t *testing.T) {
	w, worker, received := running(t)
	unreceived := w.submit(1, interactive)
	w.settle()
	_, err := w.plan.Heartbeat(worker, &fleetv1.Heartbeat{Phase: fleetv1.Phase_GONE, Held: []uint64{received.Assignment}}, w.now)
	require.NoError(t, err)
	w.settle()
	require.Empty(t, w.held(worker))
	require.Equal(t, [2]int32{1, 0}, [2]int32{received.Losses, unreceived.Losses})
}

func TestWorkersThatWouldCorruptTheQueueAreNotHeeded(t *testing.T) {
	w, worker, _ := running(t)
	for _, beat := range []*fleetv1.Heartbeat{
		{Offer: &fleetv1.Offer{Cpus: 1, MemoryMb: 1}},
		{Offer: &fleetv1.Offer{Name: "a\x00", Cpus: 1, MemoryMb: 1}},
		{Offer: &fleetv1.Offer{Name: "a", MemoryMb: 1}},
		{Offer: w.offers[worker], Issued: w.plan.Directive(worker).GetIssued() + 1},
	} {
		_, err := w.plan.Heartbeat(w.newID(), beat, w.now)
		require.Error(t, err)
	}
	require.True(t, w.plan.Next(w.now).Empty())
}

// The world checks each commit. This drives it through anything that can happen, and then checks
// that one healthy worker brings every job to an end.
func TestEveryJobGetsOneResultWhateverHappens(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		var alive []uuid.UUID
		var sessions []store.QueuedJob
		jobs := 0
		t.Repeat(map[string]func(*rapid.T){
			"submit": func(t *rapid.T) {
				n := rapid.IntRange(1, 10).Draw(t, "jobs")
				jobs += n
				lane := store.Lane(rapid.IntRange(0, 1).Draw(t, "lane"))
				w.submit(n, func(j *store.QueuedJob) { j.Lane = lane },
					tenant(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "tenant")), attempts(rapid.Int32Range(1, 4).Draw(t, "attempts")),
					cpus(rapid.Int32Range(1, 3).Draw(t, "cpus")), memory(rapid.Int32Range(1, 4).Draw(t, "memory")))
			},
			"open a session": func(t *rapid.T) {
				jobs++
				sessions = append(sessions, *w.open(tenant(rapid.SampledFrom([]string{"a", "b"}).Draw(t, "tenant")),
					cpus(rapid.Int32Range(1, 2).Draw(t, "cpus")), memory(rapid.Int32Range(1, 3).Draw(t, "memory"))))
			},
			"call": func(t *rapid.T) {
				if len(sessions) > 0 {
					n := rapid.IntRange(1, 3).Draw(t, "calls")
					jobs += n
					w.call(n, new(rapid.SampledFrom(sessions).Draw(t, "session")))
				}
			},
			"lose notices, or stop":   func(*rapid.T) { w.deaf = !w.deaf },
			"hear late notices":       func(*rapid.T) { w.hearLate() },
			"commit without a survey": func(*rapid.T) { w.steps() },
			"join": func(t *rapid.T) {
				alive = append(alive, w.join(rapid.Int32Range(1, 4).Draw(t, "cpus"), rapid.Int32Range(1, 8).Draw(t, "memory")))
			},
			"die": func(*rapid.T) { alive = slices.Delete(alive, 0, min(1, len(alive))) },
			"report on any attempt ever made": func(t *rapid.T) {
				if len(w.assigned) > 0 {
					w.report(rapid.SampledFrom([]*fleetv1.Report{success(), fault, returned, drained}).Draw(t, "report"), rapid.SampledFrom(w.assigned).Draw(t, "attempt"))
				}
			},
			"report on all": func(t *rapid.T) {
				w.report(rapid.SampledFrom([]*fleetv1.Report{success(), fault}).Draw(t, "report"), w.held(uuid.Nil)...)
				w.settle()
			},
			"commit": func(*rapid.T) { w.settle() },
			"wait": func(t *rapid.T) {
				w.elapse(time.Duration(rapid.IntRange(1, 25).Draw(t, "seconds"))*time.Second, alive...)
			},
			"new term": func(*rapid.T) { w.newTerm() },
		})
		healthy := w.join(4, 8)
		w.elapse(patience.Silence, healthy)
		for w.settle(); len(w.queue) > 0; {
			require.NotEmpty(t, w.held(healthy), "idle with jobs waiting")
			w.report(success(), w.held(healthy)...)
			w.settle()
		}
		require.Len(t, w.results, jobs)
	})
}

func TestAWorkerThatDiedBeforeAFailoverIsNotShownRunningItsLostJobs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.join(1, 100)
	w.submit(1)
	w.settle()
	w.newTerm()
	w.elapse(patience.Silence)
	sightings := w.plan.Sightings(w.now)
	require.Len(t, sightings, 1)
	require.Zero(t, sightings[0].Running)
}
