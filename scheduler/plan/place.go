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
// A job that finds no room reserves a worker that suits it, and nothing after it is placed there.
// Its line keeps its turn, so the worker empties until the job fits: small jobs cannot starve it.
type round struct {
	*Plan
	now      time.Time
	usable   []*worker
	reserved map[*worker]bool
	handouts map[*worker]int // positions in step.Handouts
	placed   int
}

func (p *Plan) place(now time.Time) {
	r := round{Plan: p, now: now, reserved: map[*worker]bool{}, handouts: map[*worker]int{}}
	for _, w := range p.roster {
		if w.usable() {
			w.fade(now)
			r.usable = append(r.usable, w)
		}
	}
	if len(r.usable) == 0 {
		return
	}
	for lane, lines := range p.turns {
		r.serve(lines)
		slices.SortFunc(lines, func(a, b *line) int { return cmp.Compare(a.turn, b.turn) })
		p.turns[lane] = slices.DeleteFunc(lines, func(l *line) bool {
			done := len(l.jobs) == 0 && !l.more
			if done {
				delete(p.lines, l.Line)
			}
			return done
		})
	}
}

// A cursor is a line, and how many jobs at its front have found no room in this round.
type cursor struct {
	*line
	blocked int
}

// serve lets lines take turns, a job at a time, until none can place another.
func (r *round) serve(lines []*line) {
	cursors := make([]*cursor, len(lines))
	for i, l := range lines {
		r.sift(l)
		cursors[i] = &cursor{line: l}
	}
	for len(cursors) > 0 {
		cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return !r.takeTurn(c) })
	}
}

func (r *round) takeTurn(c *cursor) bool {
	for ; c.blocked < len(c.jobs) && r.placed < maxPlaced && r.anyRoom(c.Lane); c.blocked++ {
		job := c.jobs[c.blocked]
		if w := r.choose(job); w != nil {
			r.assign(*job, w)
			// Closing the gap from the front moves only the blocked jobs.
			copy(c.jobs[1:], c.jobs[:c.blocked])
			c.jobs = c.jobs[1:]
			r.clock++
			c.turn = r.clock
			return true
		}
	}
	return false
}

func (r *round) anyRoom(lane store.Lane) bool {
	return len(r.reserved) < len(r.usable) || lane == store.InteractiveLane && slices.ContainsFunc(r.usable, (*worker).hasSpare)
}

// choose finds the least loaded of the workers with the best room, or else reserves one.
func (r *round) choose(job *store.QueuedJob) *worker {
	var best *worker
	var bestRoom room
	for _, w := range r.usable {
		if !w.suits(job.Need) {
			continue
		}
		room := w.roomFor(job)
		if r.reserved[w] {
			// The spare slot is outside the reservation, or one large job behind a long one would
			// hold up every caller. It is in use only between two of the large job's own tries.
			if room > spareSlot || job.Lane != store.InteractiveLane || job.CPUs > 1 || !w.hasSpare() {
				continue
			}
			room = spareSlot
		}
		if best == nil || room < bestRoom || room == bestRoom && w.load() < best.load() {
			best, bestRoom = w, room
		}
	}
	if best != nil && bestRoom == noRoom {
		r.reserved[best] = true
		return nil
	}
	return best
}

func (r *round) assign(job store.QueuedJob, w *worker) {
	r.issued++
	r.placed++
	job.Attempt, job.WorkerID, job.Assignment = job.Attempt+1, w.ID, r.issued
	w.hold(job, r.now)

	i, ok := r.handouts[w]
	if !ok {
		i, r.handouts[w] = len(r.step.Handouts), len(r.step.Handouts)
		r.step.Handouts = append(r.step.Handouts, store.Handout{Worker: w.Worker})
	}
	handout := &r.step.Handouts[i]
	handout.Assignments = append(handout.Assignments, &store.Assignment{Job: job, Runtime: w.runtimes[job.Language]})
}
