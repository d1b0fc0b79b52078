package plan

import "github.com/sandq-dev/sandq/internal/store"

const maxRun = 64

// A run is like jobs from a backlog that go to one worker in a row. The backlog will fill every
// worker anyway, and dealt one at a time to a large fleet, each job would cost a search and two
// messages of its own.
type run struct {
	worker *worker
	need   store.Need
	// free says that its first job had a free slot, so the others wait only for one another.
	free bool
	// jobs and seconds are its length so far.
	jobs    int
	seconds float64
}

func (r *run) takes(job *store.QueuedJob, a *account) bool {
	w := r.worker
	if w == nil || w.reservedAgainst(job) || job.Lane != store.BatchLane || job.Need != r.need || r.jobs >= maxRun {
		return false
	}
	return w.roomFor(job) != noRoom || r.free && r.seconds+a.guess() <= horizon.Seconds() && mayWait(job) && w.suspects == 0
}

func (r *run) add(a *account) {
	r.jobs++
	r.seconds += a.guess()
}
