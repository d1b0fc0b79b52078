package plan_test

import (
	"slices"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/store"
)

// held is how the store marks a job that awaits approval.
func held(j *store.QueuedJob) { j.Lane = store.BatchLane + 1 }

func (w *world) open(options ...option) *store.QueuedJob {
	return w.submit(1, append(options, interactive, attempts(1), func(j *store.QueuedJob) { j.Session, j.Hosts = j.ID, true })...)
}

func (w *world) call(n int, session *store.QueuedJob, options ...option) *store.QueuedJob {
	return w.submit(n, append([]option{func(j *store.QueuedJob) {
		j.Line, j.CPUs, j.MemoryMB, j.MaxAttempts, j.Session = session.Line, session.CPUs, 0, 1, session.ID
	}}, options...)...)
}

func (w *world) waitingCalls(session uuid.UUID) (calls []store.QueuedJob) {
	for _, job := range w.queue {
		if job.IsCall() && job.Session == session && job.Assignment == 0 {
			calls = append(calls, *job)
		}
	}
	return calls
}

func (w *world) inTurn(job store.QueuedJob) bool {
	return !job.IsCall() || w.waitingCalls(job.Session)[0].ID == job.ID
}

func (w *world) firstCalls() (calls []store.FirstCall) {
	seen := map[uuid.UUID]bool{}
	for _, job := range w.queue {
		if job.IsCall() && job.Assignment == 0 && !seen[job.Session] {
			seen[job.Session], calls = true, append(calls, store.FirstCall{Session: job.Session, ID: job.ID, Tenant: job.Tenant})
		}
	}
	return calls
}

// readTurns tells how many sessions the plan asked about.
func (w *world) readTurns() int {
	turns := w.plan.WantedTurns()
	for i, t := range turns {
		calls := w.waitingCalls(t.Session)
		turns[i].Calls, turns[i].Ended = calls[:min(len(calls), t.Limit)], w.results[t.Session]
		w.read += len(turns[i].Calls)
	}
	w.plan.TakeTurns(turns)
	return len(turns)
}

// checkSessions is checkPlacement for a session or a call. beside is all that its worker holds.
func (w *world) checkSessions(job store.QueuedJob, beside []store.QueuedJob) {
	if job.IsCall() {
		require.Equal(w.t, store.InteractiveLane, job.Lane, "a held call must not run")
		require.True(w.t, slices.ContainsFunc(beside, func(j store.QueuedJob) bool { return j.ID == job.Session }), "a call must go to its session")
		another := func(j store.QueuedJob) bool { return j.IsCall() && j.Session == job.Session && j.ID != job.ID }
		require.False(w.t, slices.ContainsFunc(w.held(uuid.Nil), another), "calls must run one at a time")
		return
	}
	var all, own int32
	for _, j := range beside {
		if j.Hosts {
			all += j.MemoryMB
		}
		if j.Hosts && j.Tenant == job.Tenant {
			own += j.MemoryMB
		}
	}
	offered := w.offers[job.WorkerID].GetMemoryMb()
	require.LessOrEqual(w.t, 4*all, 3*offered, "sessions must leave room for jobs")
	require.True(w.t, own == job.MemoryMB || 2*own <= offered, "a tenant's sessions must leave room for others'")
}
