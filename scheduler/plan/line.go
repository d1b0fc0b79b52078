package plan

import (
	"bytes"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
)

const (
	// LineLength is the most of a line's jobs that a plan keeps.
	LineLength     = 1024
	refillAt       = LineLength / 4
	restingSurveys = 10
)

// A line is the front of a store.Line. It may name jobs that no longer wait; the store refuses those.
type line struct {
	// Every waiting job that the plan has heard of is at From or after it.
	store.Front
	account *account
	jobs    []*store.QueuedJob
	// more says that Postgres may hold others, and stale that its front may differ from this one.
	more, stale bool
	// sifted says that a usable worker suits each of jobs.
	sifted bool
	turn   uint64
	// claim is its first job, if that has begun to empty a worker for itself.
	claim       uuid.UUID
	reservation reservation
	// idling says that one of jobs has kept processors idle since the line was last read.
	idling bool
}

// line finds or makes a line, and sees that it is read from no later than front.
func (p *Plan) line(front store.Front) *line {
	l := p.lines[front.Line]
	if l == nil {
		p.clock++
		l = &line{Front: front, account: p.account(front.Tenant), turn: p.clock}
		l.account.lines++
		p.lines[front.Line], p.turns = l, append(p.turns, l)
	}
	if bytes.Compare(front.From[:], l.From[:]) < 0 {
		l.From = front.From
	}
	return l
}

// Waiting notes that Postgres has jobs waiting in a line.
func (p *Plan) Waiting(front store.Front) { p.line(front).more = true }

// Surveyed takes in the fronts of all the lines that have a job waiting. It is the only way that
// the plan hears of a waiting job's cancellation, which must not leave a worker reserved.
func (p *Plan) Surveyed(fronts ...store.Front) {
	found := make(map[store.Line]bool, len(fronts))
	for _, front := range fronts {
		found[front.Line] = true
		// A survey names a line's very first job, and reading from there may mean passing over a
		// million that are parked, so that is done only now and then.
		if p.resting[front.Line] > 0 {
			p.resting[front.Line]--
			continue
		}
		if len(p.parked[front.Line]) > 0 {
			p.resting[front.Line] = restingSurveys
		}
		l := p.line(front)
		l.more, l.stale = true, l.stale || l.idling
	}
	for _, l := range p.turns {
		if !found[l.Line] {
			l.jobs, l.more, l.stale = nil, false, false
		}
	}
	maps.DeleteFunc(p.parked, func(l store.Line, _ []store.Need) bool { return !found[l] })
	maps.DeleteFunc(p.resting, func(l store.Line, _ int) bool { return !found[l] })
}

// Submitted adds a job that has just been committed, which spares reading it.
func (p *Plan) Submitted(job store.QueuedJob) {
	l := p.line(store.Front{Line: job.Line, From: job.ID})
	switch {
	case l.more || len(l.jobs) == LineLength:
		l.more = true
	case !slices.ContainsFunc(l.jobs, func(known *store.QueuedJob) bool { return known.ID == job.ID }):
		l.jobs, l.sifted = append(l.jobs, &job), false
	}
}

// Wanted lists the lines to Refill, and the needs to pass over when reading each.
func (p *Plan) Wanted() (lines []store.Front, except map[store.Line][]store.Need) {
	if !p.staffed() {
		return nil, nil
	}
	for _, l := range p.turns {
		if l.stale || l.more && len(l.jobs) < refillAt {
			lines = append(lines, l.Front)
		}
	}
	return lines, p.parked
}

// Refill replaces a line's jobs with the first LineLength that Postgres has from its front on.
// A job that is committed late, with a lower id, moves the front back by its notice or the next survey.
func (p *Plan) Refill(key store.Line, jobs []store.QueuedJob) {
	l := p.lines[key]
	if len(jobs) > 0 {
		l.From = jobs[0].ID
	}
	l.jobs = make([]*store.QueuedJob, len(jobs))
	for i := range jobs {
		l.jobs[i] = &jobs[i]
	}
	l.more, l.stale, l.sifted, l.idling = len(jobs) == LineLength, false, false, false
}

// Backlogged tells whether any job may be waiting.
func (p *Plan) Backlogged() bool { return len(p.lines) > 0 }
