// Package plan owns the scheduler's decisions: which job goes to which worker, and what becomes of
// an attempt. It does no I/O and reads no clock. Its caller tells it what happened, commits the
// steps that it proposes, and throws it away if a commit fails.
package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
)

// An assignment's number is its epoch followed by a count, so numbers rise from one term to the
// next without being stored anywhere but in the queue.
const countBits = 40

// Patience is how long a plan waits for workers. All of it is counted through Elapse.
type Patience struct {
	// Silence is how long a worker may go unheard before its attempts count as lost.
	Silence time.Duration
	// Muster is how long workers get to turn up, after the first, before any job is rejected for
	// fitting none.
	Muster time.Duration
	// Return is how long jobs that fit only an absent worker wait for it, or for one like it.
	Return time.Duration
}

// A Plan is the active scheduler's picture of the fleet and of the front of the queue. Its size
// follows the fleet and the numbers of busy tenants and sessions, never the backlog.
type Plan struct {
	patience Patience
	// issued is the latest assignment number.
	issued  uint64
	workers map[uuid.UUID]*worker
	// roster holds the workers in a fixed order, so that equal inputs give equal decisions.
	roster []*worker
	// mustered is how long there has been a worker to assign to.
	mustered time.Duration

	lines map[store.Line]*line
	// turns holds the lines, the one served longest ago first, which settles ties.
	turns    []*line
	clock    uint64 // counts turns
	accounts map[string]*account
	// due are the sessions whose calls are to be read.
	sessions, due map[uuid.UUID]*session

	// step gathers what is to be committed next, and closing the attempts that it ends.
	step    *store.Step
	closing []*attempt
}

// New starts from what the last term left: the known workers, and the jobs that they hold.
func New(epoch int64, patience Patience, workers []store.Worker, held []store.QueuedJob) *Plan {
	p := &Plan{
		patience: patience,
		issued:   uint64(epoch) << countBits,
		workers:  map[uuid.UUID]*worker{},
		lines:    map[store.Line]*line{},
		accounts: map[string]*account{},
		sessions: map[uuid.UUID]*session{},
		due:      map[uuid.UUID]*session{},
		step:     &store.Step{},
	}
	for _, w := range workers {
		p.enrol(w)
	}
	// In the order that they were placed, which tells who has the spare slot.
	slices.SortFunc(held, func(a, b store.QueuedJob) int { return cmp.Compare(a.Assignment, b.Assignment) })
	for _, job := range held {
		// A worker is stored with or before its first attempt, and forgotten only after its last.
		p.hold(p.workers[job.WorkerID], job, time.Time{})
	}
	return p
}

// Next places what it can, and returns that with everything else that awaits a commit. Unless the
// step is empty, the next call on the plan must be Committed.
func (p *Plan) Next(now time.Time) *store.Step {
	p.place(now)
	return p.step
}

// Committed takes in what the store made of the step that Next returned.
func (p *Plan) Committed() {
	for _, a := range p.closing {
		p.drop(a, false)
		// Its tenant may have looked idle just now, but a job that comes back is still held to the quota.
		if p.accounts[a.job.Tenant] == nil {
			p.accounts[a.job.Tenant] = a.account
		}
	}
	for _, setback := range p.step.Setbacks {
		if !setback.Final && !setback.Job.IsCall() {
			p.Waiting(setback.Job.Front())
		}
	}
	for _, handout := range p.step.Handouts {
		w := p.workers[handout.Worker.ID]
		for _, assignment := range handout.Assignments {
			if assignment.Spec == nil {
				w.open[assignment.Job.Assignment].unload()
				p.drop(w.open[assignment.Job.Assignment], true)
			}
		}
	}
	p.step, p.closing = &store.Step{}, nil
}

// drop forgets an attempt whose end is committed, or that the store refused.
func (p *Plan) drop(a *attempt, refused bool) {
	delete(a.worker.open, a.job.Assignment)
	if a.job.Session != uuid.Nil {
		p.leave(a, refused)
	}
}

// Ended is how many attempts await a commit to be over.
func (p *Plan) Ended() int { return len(p.closing) }
