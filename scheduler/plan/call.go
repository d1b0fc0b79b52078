package plan

import (
	"bytes"
	"maps"
	"slices"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// maxOrphans is how many calls of a session that has ended are told so in one step.
const maxOrphans = 256

// A session is one that a worker holds, or whose calls need looking at.
//
// Of its calls the plan knows one at most: the one that a worker holds, or else the next, which lies
// in its tenant's line with the next calls of other sessions. The store refuses one that is out of turn.
type session struct {
	id uuid.UUID
	// host and call are open until their ends are committed.
	host, call *attempt
	// next has the WorkerID of the session.
	next *store.QueuedJob
	// unread says that Postgres may hold calls besides those, and called that the last survey found one.
	unread, called bool
	// ended says that a read has found its result.
	ended bool
}

func (p *Plan) session(id uuid.UUID) *session {
	if p.sessions[id] == nil {
		p.sessions[id] = &session{id: id}
	}
	return p.sessions[id]
}

func (s *session) open() bool { return s.host != nil && !s.host.closing }
func (s *session) busy() bool { return s.call != nil || s.next != nil }

// review follows any change to a session.
func (p *Plan) review(s *session) {
	delete(p.due, s.id)
	switch {
	case s.unread && !s.busy():
		p.due[s.id] = s
	case s.host == nil && !s.busy():
		delete(p.sessions, s.id)
	}
}

func (p *Plan) submittedCall(call store.QueuedJob) {
	s := p.session(call.Session)
	if s.open() && !s.busy() && !s.unread {
		p.lineUp(s, call)
	} else {
		s.unread = true
	}
	p.review(s)
}

func (p *Plan) lineUp(s *session, call store.QueuedJob) {
	call.WorkerID = s.host.worker.ID
	s.next = &call
	k := p.class(call.Front())
	i, _ := k.search(call.ID)
	k.jobs = slices.Insert(k.jobs, i, s.next)
}

// withdraw takes a session's next call out of its line.
func (p *Plan) withdraw(s *session) {
	if s.next != nil {
		k := p.class(s.next.Front())
		k.jobs = slices.DeleteFunc(k.jobs, func(job *store.QueuedJob) bool { return job == s.next })
		s.next = nil
	}
}

// Called takes in the first call of every session that has one waiting.
func (p *Plan) Called(calls ...store.FirstCall) {
	first := make(map[uuid.UUID]uuid.UUID, len(calls))
	for _, call := range calls {
		first[p.session(call.Session).id] = call.ID
	}
	for id, s := range p.sessions {
		if s.next != nil && s.next.ID != first[id] {
			p.withdraw(s)
		}
		s.called = first[id] != uuid.Nil
		s.unread = s.unread || s.called && s.next == nil
		p.review(s)
	}
}

// WantedTurns lists what to read for TakeTurns, which has to be the next call on the plan.
func (p *Plan) WantedTurns() (turns []store.Turns) {
	if len(p.due) == 0 {
		return nil
	}
	for _, id := range slices.SortedFunc(maps.Keys(p.due), func(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) }) {
		limit := 2 // The second tells whether to read again after the first.
		if p.due[id].ended {
			limit = maxOrphans
		}
		turns = append(turns, store.Turns{Session: id, Limit: limit})
	}
	return turns
}

// TakeTurns takes in what was read. A call that is held keeps those after it waiting.
func (p *Plan) TakeTurns(turns []store.Turns) {
	for _, t := range turns {
		s := p.due[t.Session]
		s.unread = false
		switch {
		case t.Ended != nil:
			for _, call := range t.Calls {
				p.endWaiting(call, gone(sandqv1.State_REJECTED, t.Ended.WhySessionEnded(), "did not run"))
			}
			s.ended, s.unread = true, len(t.Calls) == t.Limit
		case s.open() && len(t.Calls) > 0 && t.Calls[0].Lane == store.InteractiveLane:
			p.lineUp(s, t.Calls[0])
			s.unread = len(t.Calls) > 1
		}
		p.review(s)
	}
}

// gone is the outcome of a call whose session has ended.
func gone(state sandqv1.State, why, fate string) *fleetv1.Outcome {
	outcome := fleetv1.Unrun(state, "this call "+fate+", because the session ended: "+why+"; its variables and files are gone, so open a new one")
	outcome.SessionEnded = true
	return outcome
}

// enter notes a new attempt that is a session or a call.
func (p *Plan) enter(a *attempt) {
	s := p.session(a.job.Session)
	if a.job.Hosts {
		s.host, s.unread = a, true // Calls may have come while it waited.
	} else {
		s.call, s.next = a, nil
	}
	p.review(s)
}

// leave notes that such an attempt is over for good, or was never made. A call that was handed back is
// left for a survey to find: sent again at once, it would only come back again.
func (p *Plan) leave(a *attempt, refused bool) {
	s := p.sessions[a.job.Session]
	if a.job.Hosts {
		p.withdraw(s)
		s.host = nil
	} else {
		s.call = nil
	}
	s.unread = s.unread && !a.handedBack || refused || s.host == nil
	p.review(s)
}
