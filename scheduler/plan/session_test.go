package plan_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func hosting(t *testing.T) (w *world, worker uuid.UUID, session *store.QueuedJob) {
	t.Helper()
	t.Parallel()
	w = newWorld(t)
	worker, session = w.join(2, 100), w.open(memory(10))
	w.settle()
	require.Equal(t, worker, session.WorkerID)
	return w, worker, session
}

func (w *world) requireGone(call *store.QueuedJob, state sandqv1.State, why string) {
	outcome := w.results[call.ID]
	require.Equal(w.t, state, outcome.GetState())
	require.True(w.t, outcome.GetSessionEnded())
	require.Contains(w.t, outcome.GetMessage(), why)
}

func TestIdleSessionsTakeNoProcessorNorPlaceUnderTheQuota(t *testing.T) {
	w, worker, _ := hosting(t)
	w.quotas = map[string]*sandqv1.Quota{"a": {Weight: 1, RunningJobs: 2}}
	w.open()
	w.open()
	w.submit(3, attempts(1))
	w.settle()
	require.Len(t, w.held(worker), 3+2)
	require.EqualValues(t, 2, w.plan.Sightings(w.now)[0].CPUs)
}

func TestACallIsPlacedByItsNoticeWithoutARead(t *testing.T) {
	w, worker, session := hosting(t)
	w.join(8, 100)
	w.read = 0
	for range 3 {
		call := w.call(1, session)
		require.Empty(t, w.plan.WantedTurns())
		w.steps()
		require.Equal(t, worker, call.WorkerID)
		w.report(success(), *call)
		w.steps()
	}
	require.Zero(t, w.read)
}

func TestACallWhoseNoticeIsLostIsNotOvertaken(t *testing.T) {
	w, _, session := hosting(t)
	w.deaf = true
	first := w.call(1, session)
	w.deaf = false
	second := w.call(1, session)
	w.steps()
	require.NotZero(t, first.Assignment)
	require.Zero(t, second.Assignment)
	w.report(success(), *first)
	w.steps()
	require.NotZero(t, second.Assignment)
}

func TestALateNoticeOfAnOpenSessionChangesNothing(t *testing.T) {
	w, worker, _ := hosting(t)
	w.deaf = true
	session := w.open()
	w.settle()
	w.hearLate()
	w.steps()
	w.beat(worker, fleetv1.Phase_PHASE_UNSPECIFIED)
	call := w.call(1, session)
	w.settle()
	require.Equal(t, worker, call.WorkerID)
}

func TestAHeldCallKeepsItsTurnAndItsSessionAwake(t *testing.T) {
	w, worker, session := hosting(t)
	require.Empty(t, w.plan.Directive(worker).GetCalled())
	first, second := w.call(1, session, held), w.call(1, session)
	w.settle()
	require.Zero(t, first.Assignment+second.Assignment)
	require.Equal(t, []uint64{session.Assignment}, w.plan.Directive(worker).GetCalled())

	first.Lane = store.InteractiveLane
	w.plan.Submitted(*first)
	w.steps()
	require.NotZero(t, first.Assignment)
}

func TestCallsOutliveATermButNotTheirWorker(t *testing.T) {
	w, worker, session := hosting(t)
	running, waiting := w.call(1, session), w.call(600, session)
	w.settle()
	w.newTerm()
	other := w.join(2, 100)
	w.elapse(2*time.Second, worker, other)
	require.Len(t, w.held(uuid.Nil), 2)

	w.elapse(patience.Silence, other)
	later := w.call(1, session)
	w.steps()
	require.Empty(t, w.queue)
	w.requireGone(running, sandqv1.State_LOST, "the worker fell silent")
	w.requireGone(waiting, sandqv1.State_REJECTED, "the worker fell silent")
	w.requireGone(later, sandqv1.State_REJECTED, "the worker fell silent")
	require.Len(t, w.assigned, 2, "nothing is tried again")
}

func TestAFaultInACallDoesNotSayThatTheStateIsGone(t *testing.T) {
	w, _, session := hosting(t)
	call := w.call(1, session)
	w.steps()
	w.report(fault, *call)
	w.steps()
	require.Equal(t, sandqv1.State_LOST, w.results[call.ID].GetState())
	require.False(t, w.results[call.ID].GetSessionEnded())
}

func TestClosingASessionCancelsItsRunningCall(t *testing.T) {
	w, _, session := hosting(t)
	call, next := w.call(1, session), w.call(1, session)
	w.steps()
	w.plan.Cancel([]store.QueuedJob{*session})
	w.report(&fleetv1.Report{Ending: &fleetv1.Report_Outcome{Outcome: &fleetv1.Outcome{State: sandqv1.State_CANCELLED, SessionEnded: true}}}, *call)
	w.report(&fleetv1.Report{Ending: &fleetv1.Report_Outcome{Outcome: &fleetv1.Outcome{State: sandqv1.State_CANCELLED, Message: "it was closed"}}}, *session)
	w.steps()
	w.requireGone(call, sandqv1.State_CANCELLED, "")
	w.requireGone(next, sandqv1.State_REJECTED, "it was closed")
}

func TestACallThatIsHandedBackIsNotSentInALoop(t *testing.T) {
	w, _, session := hosting(t)
	call := w.call(1, session)
	w.call(1, session)
	w.steps()
	w.report(returned, *call)
	w.steps()
	require.Len(t, w.held(uuid.Nil), 1)
	w.settle()
	require.EqualValues(t, 2, call.Attempt)
}

func TestASessionWithoutRoomIsToldSoAndHoldsUpNobody(t *testing.T) {
	w, worker, _ := hosting(t)
	own, tooMany := w.open(memory(40)), w.open(memory(1))
	others, tooMuch := w.open(memory(25), tenant("b")), w.open(memory(1), tenant("c"))
	job := w.submit(1, memory(25), tenant("d"))
	w.settle()
	for _, placed := range []*store.QueuedJob{own, job} {
		require.Equal(t, worker, placed.WorkerID)
	}
	require.NotEqual(t, others.Assignment == 0, tooMuch.Assignment == 0, "there is room for one of them")
	require.Equal(t, sandqv1.Limit_MEMORY, w.results[tooMany.ID].GetLimitHit())
	require.Len(t, w.results, 2)
}

func TestAJobThatSessionsCrowdOutStopsNewOnesButNoOtherJob(t *testing.T) {
	w, worker, session := hosting(t)
	w.warmUpBeside(session)
	large := w.submit(1, memory(95))
	w.settle()
	small, call, late := w.submit(1), w.call(1, session), w.open()
	w.settle()
	require.Zero(t, large.Assignment)
	require.Equal(t, [2]uuid.UUID{worker, worker}, [2]uuid.UUID{small.WorkerID, call.WorkerID})
	require.Contains(t, w.results[late.ID].GetMessage(), "until a large job has run")

	w.report(success(), *small, *call, *session)
	w.settle()
	require.Equal(t, worker, large.WorkerID)
}

// warmUpBeside earns a session's worker a waiting line.
func (w *world) warmUpBeside(session *store.QueuedJob) {
	for range 20 {
		call := w.call(1, session)
		w.steps()
		w.report(success(), *call)
		w.steps()
	}
}

func TestSessionsDoNotKeepASuspectWaiting(t *testing.T) {
	w, worker, _ := hosting(t)
	suspect := w.submit(1, losses(2))
	w.settle()
	require.Equal(t, worker, suspect.WorkerID)
}

func TestSessionsSpreadOverTheFleet(t *testing.T) {
	w, worker, _ := hosting(t)
	other := w.join(2, 100)
	for range 5 {
		w.open()
	}
	w.settle()
	require.Len(t, w.held(worker), 3)
	require.Len(t, w.held(other), 3)
}

func TestManyWaitingCallsAreNotReadAndHideNoJob(t *testing.T) {
	t.Parallel()
	const sessions = 2 * store.MaxClasses
	w := newWorld(t)
	w.join(1, 1<<20)
	for range sessions {
		w.call(10, w.open())
	}
	w.settle()
	require.LessOrEqual(t, w.read, 5*sessions)

	other, job := w.join(1, 1<<20), w.submit(1, interactive, cpus(1))
	w.settle()
	require.Equal(t, other, job.WorkerID)
}

func TestCallsAreChargedAsSlotTimeAndTheirSessionsAreNot(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, 1, 1, 4)
	calls := s.add(customer{name: "calls", sessions: 40, length: 20 * time.Millisecond})
	s.add(customer{name: "batch", lane: batch, length: 20 * time.Millisecond})
	s.run(15 * time.Second)
	s.run(20 * time.Second)
	require.InDelta(t, 0.5, s.share(calls), 0.05)
}

func TestClosingASessionWhoseWorkerDiesDoesNotPassForASave(t *testing.T) {
	w, _, session := hosting(t)
	w.plan.Cancel([]store.QueuedJob{*session})
	w.elapse(patience.Silence)
	require.Contains(t, w.results[session.ID].GetMessage(), "may not have been saved")
}
