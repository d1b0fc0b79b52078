package plan

import (
	"bytes"
	"slices"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
)

const (
	// LineLength is how many of a line's jobs a plan reads. Its classes share that equally, down to minShare.
	LineLength = 1024
	minShare   = 16
)

// A line is the front of a store.Line.
type line struct {
	store.Line
	account *account
	classes []*class
	turn    uint64
}

// A class is the front of one store.Class in a line. It may name jobs that no longer wait; the
// store refuses those.
type class struct {
	// Every waiting job that the plan has heard of is at From or after it.
	store.Front
	jobs []*store.QueuedJob
	// more says that Postgres may hold others, and stale that its front may differ from this one.
	more, stale bool
	// sifted says that none of jobs is due to be rejected. unsuited of them wait for a worker to come.
	sifted   bool
	unsuited int
	// claim is its first job, if that has begun to empty a worker for itself.
	claim       uuid.UUID
	reservation reservation
	// idling says that one of jobs has kept processors idle since the class was last read.
	idling bool
}

func (l *line) share() int { return max(minShare, LineLength/len(l.classes)) }

func older(a, b uuid.UUID) bool { return bytes.Compare(a[:], b[:]) < 0 }

// class finds or makes a class, and sees that it is read from no later than front. It is nil if the
// line has all the classes that it may, and is then left to a later survey.
func (p *Plan) class(front store.Front) *class {
	l := p.lines[front.Line]
	if l == nil {
		p.clock++
		l = &line{Line: front.Line, account: p.account(front.Tenant), turn: p.clock}
		l.account.lines++
		p.lines[front.Line], p.turns = l, append(p.turns, l)
	}
	if k := l.find(front.Class); k != nil {
		if older(front.From, k.From) {
			k.From = front.From
		}
		return k
	}
	if len(l.classes) >= store.MaxClasses && front.Class != store.CallClass {
		return nil
	}
	l.classes = append(l.classes, &class{Front: front})
	return l.classes[len(l.classes)-1]
}

func (l *line) find(id store.Class) *class {
	for _, k := range l.classes {
		if k.Class == id {
			return k
		}
	}
	return nil
}

func (k *class) search(id uuid.UUID) (int, bool) {
	return slices.BinarySearchFunc(k.jobs, id, func(j *store.QueuedJob, id uuid.UUID) int { return bytes.Compare(j.ID[:], id[:]) })
}

// Waiting notes that Postgres has jobs waiting from a front on.
func (p *Plan) Waiting(front store.Front) {
	if k := p.class(front); k != nil {
		k.more = true
		k.stale = k.stale || len(k.jobs) > 0 && older(front.From, k.jobs[len(k.jobs)-1].ID)
	}
}

// Surveyed takes in the fronts of all the classes that have a job waiting. It is the only way that
// the plan hears of a waiting job's cancellation, which must not leave a worker reserved.
func (p *Plan) Surveyed(fronts ...store.Front) {
	found := make(map[store.Front]bool, len(fronts))
	for _, front := range fronts {
		found[store.Front{Line: front.Line, Class: front.Class}] = true
	}
	for _, l := range p.turns {
		l.classes = slices.DeleteFunc(l.classes, func(k *class) bool {
			return k.Class != store.CallClass && !found[store.Front{Line: k.Line, Class: k.Class}]
		})
	}
	for _, front := range fronts {
		if k := p.class(front); k != nil {
			k.more = true
			k.stale = k.stale || k.idling || len(k.jobs) > 0 && k.jobs[0].ID != front.From
		}
	}
}

// Submitted adds a job that has just been committed, which spares reading it.
func (p *Plan) Submitted(job store.QueuedJob) {
	if job.IsCall() {
		p.submittedCall(job)
		return
	}
	// A read may have overtaken the notice. The store would refuse a second attempt at a session, but
	// by then that would have taken the place of the first in the plan.
	if s := p.sessions[job.ID]; s != nil && s.host != nil {
		return
	}
	k := p.class(job.Front())
	if k == nil {
		return
	}
	i, known := k.search(job.ID)
	if k.more = k.more || len(k.jobs) >= p.lines[job.Line].share(); !k.more && !known {
		k.jobs, k.sifted = slices.Insert(k.jobs, i, &job), false
	}
}

// Wanted lists what to read for Refill.
func (p *Plan) Wanted() (reads []store.Read) {
	if !p.staffed() {
		return nil
	}
	for _, l := range p.turns {
		for _, k := range l.classes {
			if k.stale || k.more && len(k.jobs) < l.share()/4 {
				reads = append(reads, store.Read{Front: k.Front, Limit: l.share()})
			}
		}
	}
	return reads
}

// Refill replaces a class's jobs with those that a read has found. A job that is committed late,
// with a lower id, moves the front back by its notice or the next survey.
func (p *Plan) Refill(read store.Read, jobs []store.QueuedJob) {
	k := p.lines[read.Line].find(read.Class)
	if len(jobs) > 0 {
		k.From = jobs[0].ID
	}
	k.jobs = make([]*store.QueuedJob, len(jobs))
	for i := range jobs {
		k.jobs[i] = &jobs[i]
	}
	k.more, k.stale, k.sifted, k.idling = len(jobs) == read.Limit, false, false, false
}

// Backlogged tells whether any job may be waiting.
func (p *Plan) Backlogged() bool { return len(p.lines)+len(p.due) > 0 }
