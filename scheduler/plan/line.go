package plan

import (
	"maps"
	"slices"

	"github.com/sandq-dev/sandq/internal/store"
)

const (
	// LineLength is the most of a line's jobs that a plan keeps.
	LineLength = 1024
	refillAt   = LineLength / 4
)

// A line is the front of a store.Line. It may name jobs that no longer wait; the store refuses those.
type line struct {
	store.Line
	jobs []*store.QueuedJob
	// more says that Postgres may hold others, and overtaken that some of them belong at the front.
	more, overtaken bool
	// sifted says that a usable worker suits each of jobs.
	sifted bool
	turn   uint64
}

func (p *Plan) line(key store.Line) *line {
	l := p.lines[key]
	if l == nil {
		// It joins at the back, or tenants that send one job at a time could shut out the rest.
		p.clock++
		l = &line{Line: key, turn: p.clock}
		p.lines[key], p.turns[key.Lane] = l, append(p.turns[key.Lane], l)
	}
	return l
}

// Waiting notes that Postgres has jobs waiting in a line.
func (p *Plan) Waiting(key store.Line) { p.line(key).more = true }

// Submitted adds a job that has just been committed, which spares reading it.
func (p *Plan) Submitted(job store.QueuedJob) {
	l := p.line(job.Line)
	switch {
	case l.more || len(l.jobs) == LineLength:
		l.more = true
	case !slices.ContainsFunc(l.jobs, func(known *store.QueuedJob) bool { return known.ID == job.ID }):
		l.jobs, l.sifted = append(l.jobs, &job), false
	}
}

// Wanted lists the lines to Refill, and the needs to pass over when reading them.
func (p *Plan) Wanted() (lines []store.Line, except []store.Need) {
	if !p.staffed() {
		return nil, nil
	}
	for _, lane := range p.turns {
		for _, l := range lane {
			if l.overtaken || l.more && len(l.jobs) < refillAt {
				lines = append(lines, l.Line)
			}
		}
	}
	return lines, slices.Collect(maps.Keys(p.parked))
}

// Refill replaces a line's jobs with the first LineLength that Postgres has. Reading from the very
// front each time costs a little, and misses no job that was committed late or has come back.
func (p *Plan) Refill(key store.Line, jobs []store.QueuedJob) {
	l := p.line(key)
	l.jobs = make([]*store.QueuedJob, len(jobs))
	for i := range jobs {
		l.jobs[i] = &jobs[i]
	}
	l.more, l.overtaken, l.sifted = len(jobs) == LineLength, false, false
}

// Backlogged tells whether any job may be waiting.
func (p *Plan) Backlogged() bool { return len(p.lines) > 0 }
