package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/sandq-dev/sandq/internal/store"
)

// maxPlaced bounds a step, and so how long an interactive job can wait behind its commit.
const maxPlaced = 512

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
			w.reserved, w.awaited, w.idling, w.emptying = false, false, false, w.idling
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
		l.classes = slices.DeleteFunc(l.classes, func(k *class) bool { return len(k.jobs) == 0 && !k.more })
		if slices.ContainsFunc(l.classes, func(k *class) bool { return k.unsuited == 0 || k.unsuited < len(k.jobs) }) {
			l.account.wanting = !l.account.full()
		}
		if len(l.classes) > 0 {
			return false
		}
		l.account.lines--
		delete(p.lines, l.Line)
		return true
	})
}

// serve places a job at a time from the most deserving line, until none can place another.
func (r *round) serve() {
	cursors := make([]*cursor, len(r.turns))
	for i, l := range r.turns {
		for _, k := range l.classes {
			r.sift(k)
		}
		cursors[i] = newCursor(l)
	}
	var begun [store.BatchLane + 1]bool
	for len(cursors) > 0 && r.placed < maxPlaced {
		next := slices.MinFunc(cursors, func(a, b *cursor) int {
			return cmp.Or(cmp.Compare(r.served(a.line), r.served(b.line)), cmp.Compare(a.turn, b.turn))
		})
		if !begun[next.Lane] {
			begun[next.Lane] = true
			for _, c := range cursors {
				if c.Lane == next.Lane {
					r.tryClaims(c)
				}
			}
		} else if m := next.oldest(); m == nil || !r.try(next, m) {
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

func (r *round) tryClaims(c *cursor) {
	for i := range c.marks {
		if m := &c.marks[i]; len(m.jobs) > 0 && m.job().ID == m.claim {
			r.try(c, m)
		}
	}
}

// try places the job at a mark or passes over it, and tells whether to go on with its line.
func (r *round) try(c *cursor, m *mark) bool {
	// A job that has reserved a worker also keeps a place under its tenant's ceiling. Otherwise later
	// jobs would fill that, and the reservation would lapse.
	if c.account.running+len(c.reservers) >= c.account.maxRunning || !r.anyRoom(c.Lane) {
		return false
	}
	job := m.job()
	w := r.run.worker
	// No worker gets more in a row than its part of the class.
	if backlog := m.more || r.run.jobs < len(m.jobs)/len(r.usable); !backlog || !r.run.takes(job, c.account) {
		var room room
		w, room = r.choose(job)
		r.run = run{worker: w, need: job.Need, free: room == freeSlot}
	}
	if w == nil && job.Hosts && r.turnAway(job) {
		m.take()
		return len(m.jobs) > 0 || !m.more
	}
	if w == nil {
		r.reserve(c, m)
		m.pass()
		// A full fleet is the usual case, and must not cost a walk through every line.
		return slices.ContainsFunc(r.usable, func(w *worker) bool { return w.mayTake(c.Lane) })
	}
	r.pin(c.line, job, w)
	r.assign(*job, w)
	r.run.add(c.account)
	m.take()
	r.clock++
	c.turn = r.clock
	// What Postgres has of a class that has run dry may be older than the rest of the line.
	return len(m.jobs) > 0 || !m.more
}

func (r *round) anyRoom(lane store.Lane) bool {
	return r.reserved < len(r.usable) || lane == store.InteractiveLane && slices.ContainsFunc(r.usable, (*worker).hasSpare)
}

// choose finds the least loaded of the workers with the best room. It is nil if none has any.
func (r *round) choose(job *store.QueuedJob) (best *worker, bestRoom room) {
	bestRoom = noRoom
	for _, w := range r.candidates(job) {
		reserved := w.reservedAgainst(job)
		if reserved && job.Lane == store.BatchLane || !w.suits(job.Need) || !r.admits(w, job) {
			continue
		}
		room := w.roomFor(job)
		// A session that fits takes no processor, so it is in no reservation's way.
		if reserved && (!job.Hosts || room != freeSlot) {
			// The spare slot is outside the reservation, or one large job behind a long one would
			// hold up every caller. Calls pass one at a time, so the large job has a try between any two.
			// A session's call can go nowhere else, so it may be of any size.
			if room > spareSlot || job.CPUs > 1 && !job.IsCall() || w.passer != 0 {
				continue
			}
			room = spareSlot
		}
		// A worker that is being emptied is the least loaded, and calls that chose it would keep it from ever emptying.
		if w.emptying && job.Lane == store.InteractiveLane && job.CPUs == 1 && room <= spareSlot {
			room = inTheWay
		}
		if room < bestRoom || room == bestRoom && best != nil && w.before(best, job) {
			best, bestRoom = w, room
		}
	}
	return best, bestRoom
}

// candidates spares a session's call the search through the fleet.
func (r *round) candidates(job *store.QueuedJob) []*worker {
	if !job.IsCall() {
		return r.usable
	}
	if w := r.workers[job.WorkerID]; w != nil && w.usable() {
		return []*worker{w}
	}
	return nil
}

func (r *round) assign(job store.QueuedJob, w *worker) {
	r.issued++
	r.placed++
	job.Attempt, job.WorkerID, job.Assignment = job.Attempt+1, w.ID, r.issued
	r.hold(w, job, r.now)
	w.latest = r.issued
	if w.reservedAgainst(&job) && !job.Hosts {
		w.passer = r.issued
	}

	i, ok := r.handouts[w]
	if !ok {
		i, r.handouts[w] = len(r.step.Handouts), len(r.step.Handouts)
		r.step.Handouts = append(r.step.Handouts, store.Handout{Worker: w.Worker})
	}
	handout := &r.step.Handouts[i]
	handout.Assignments = append(handout.Assignments, &store.Assignment{Job: job, Runtime: w.runtimes[job.Runtime], CheckerRuntime: w.runtimes[job.Checker]})
}
