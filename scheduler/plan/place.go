package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/sandq-dev/sandq/internal/store"
)

// maxPlaced bounds a step, and so how long an interactive job can wait behind its commit.
const maxPlaced = 512

const maxRefused = 16

// A round is one pass over the lines, from the most deserving job down.
//
// The first job of a line that finds no room reserves a worker that suits it, and nothing after it is
// placed there. If that leaves processors idle, the job is first of its lane in every round until it
// is placed. So the worker empties until the job fits: small jobs cannot starve it.
type round struct {
	*Plan
	now      time.Time
	usable   []*worker
	cpus     float64         // of the usable workers together
	reserved int             // how many of usable
	handouts map[*worker]int // positions in step.Handouts
	placed   int
	run      run
}

func (p *Plan) place(now time.Time) {
	r := round{Plan: p, now: now, handouts: map[*worker]int{}}
	for _, w := range p.roster {
		if w.usable() {
			w.fade(now)
			w.reserved = false
			r.usable, r.cpus = append(r.usable, w), r.cpus+float64(w.Offer.GetCpus())
		}
	}
	if len(r.usable) == 0 {
		return
	}
	p.level()
	r.serve()

	for _, a := range p.accounts {
		a.wanting = false
	}
	slices.SortFunc(p.turns, func(a, b *line) int { return cmp.Compare(a.turn, b.turn) })
	p.turns = slices.DeleteFunc(p.turns, func(l *line) bool {
		if len(l.jobs) > 0 || l.more {
			l.account.wanting = !l.account.full()
			return false
		}
		l.account.lines--
		delete(p.lines, l.Line)
		return true
	})
}

// A cursor is a line, and how many jobs at its front have found no room in this round.
type cursor struct {
	*line
	blocked int
	// reserving says that one of those has reserved a worker, which is all that a line may.
	reserving bool
	// refused has one of each kind among them, up to maxRefused.
	refused []*store.QueuedJob
}

// pass goes by a job that found no room, and those behind it that are like one that found none.
func (c *cursor) pass() {
	if len(c.refused) < maxRefused {
		c.refused = append(c.refused, c.jobs[c.blocked])
	}
	c.blocked++
	like := func(refused *store.QueuedJob) bool {
		next := c.jobs[c.blocked]
		return next.Need == refused.Need && next.Losses == refused.Losses && next.MaxAttempts == refused.MaxAttempts
	}
	for c.blocked < len(c.jobs) && slices.ContainsFunc(c.refused, like) {
		c.blocked++
	}
}

// serve places a job at a time from the most deserving line, until none can place another.
func (r *round) serve() {
	cursors := make([]*cursor, len(r.turns))
	for i, l := range r.turns {
		r.sift(l)
		cursors[i] = &cursor{line: l}
	}
	var begun [store.BatchLane + 1]bool
	for len(cursors) > 0 && r.placed < maxPlaced {
		next := slices.MinFunc(cursors, func(a, b *cursor) int {
			return cmp.Or(cmp.Compare(r.served(a.line), r.served(b.line)), cmp.Compare(a.turn, b.turn))
		})
		if !begun[next.Lane] {
			begun[next.Lane] = true
			for _, c := range cursors {
				if c.Lane == next.Lane && len(c.jobs) > 0 && c.jobs[0].ID == c.claim {
					r.tryNext(c)
				}
			}
		} else if !r.tryNext(next) {
			cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return c == next })
		}
	}
}

// served is how much a line's tenant has had and been promised, for its weight.
func (r *round) served(l *line) float64 {
	promised := l.account.booked
	if l.Lane == store.InteractiveLane {
		promised -= headStart.Seconds() * r.cpus
	}
	return l.account.lead + promised/l.account.weight
}

// tryNext places a line's next job or passes over it, and returns false if there was no use in trying.
func (r *round) tryNext(c *cursor) bool {
	if c.blocked == len(c.jobs) || c.account.full() || !r.anyRoom(c.Lane) {
		return false
	}
	job := c.jobs[c.blocked]
	w, room := r.run.worker, waitingLine
	// No worker gets more in a row than its part of the line.
	if backlog := c.more || r.run.jobs < len(c.jobs)/len(r.usable); !backlog || !r.run.takes(job, c.account) {
		w, room = r.choose(job)
		r.run = run{worker: w, need: job.Need, free: room == freeSlot}
	}
	if room == noRoom {
		if w != nil && !c.reserving {
			r.reserve(c, job, w)
		}
		// A full fleet is the usual case, and must not cost a walk through every line.
		if c.reserving && !slices.ContainsFunc(r.usable, func(w *worker) bool { return w.mayTake(c.Lane) }) {
			return false
		}
		c.pass()
		return true
	}
	r.assign(*job, w)
	r.run.add(c.account)
	// Closing the gap from the front moves only the blocked jobs.
	copy(c.jobs[1:], c.jobs[:c.blocked])
	c.jobs = c.jobs[1:]
	r.clock++
	c.turn = r.clock
	return true
}

func (r *round) anyRoom(lane store.Lane) bool {
	return r.reserved < len(r.usable) || lane == store.InteractiveLane && slices.ContainsFunc(r.usable, (*worker).hasSpare)
}

// choose finds the least loaded of the workers with the best room. With noRoom it is one that
// could be reserved, if any is left.
func (r *round) choose(job *store.QueuedJob) (best *worker, bestRoom room) {
	bestRoom = noRoom
	for _, w := range r.usable {
		if w.reserved && job.Lane == store.BatchLane || !w.suits(job.Need) {
			continue
		}
		room := w.roomFor(job)
		if w.reserved {
			// The spare slot is outside the reservation, or one large job behind a long one would
			// hold up every caller. Calls pass one at a time, so the large job has a try between any two.
			if room > spareSlot || job.CPUs > 1 || w.passer != 0 {
				continue
			}
			room = spareSlot
		}
		if best == nil || room < bestRoom || room == bestRoom && w.before(best, job.Lane) {
			best, bestRoom = w, room
		}
	}
	return best, bestRoom
}

func (r *round) assign(job store.QueuedJob, w *worker) {
	r.issued++
	r.placed++
	job.Attempt, job.WorkerID, job.Assignment = job.Attempt+1, w.ID, r.issued
	r.hold(w, job, r.now)
	w.latest = r.issued
	if w.reserved {
		w.passer = r.issued
	}

	i, ok := r.handouts[w]
	if !ok {
		i, r.handouts[w] = len(r.step.Handouts), len(r.step.Handouts)
		r.step.Handouts = append(r.step.Handouts, store.Handout{Worker: w.Worker})
	}
	handout := &r.step.Handouts[i]
	handout.Assignments = append(handout.Assignments, &store.Assignment{Job: job, Runtime: w.runtimes[job.Language]})
}
