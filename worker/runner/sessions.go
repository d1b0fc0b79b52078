package runner

import (
	"sync"
	"time"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const (
	// arrivalPatience is how long a call waits for a session that the runner has not heard of: the
	// two are set off in order, but on goroutines of their own.
	arrivalPatience = 5 * time.Second
	// An ended session is remembered for this long, to tell the calls that were on their way why.
	remembrance = time.Minute
)

// sessions is where calls and their sessions meet, by the ID of the session's attempt.
type sessions struct {
	mu   sync.Mutex
	byID map[string]*session
}

// named is called with mu held.
func (all *sessions) named(id string) *session {
	if all.byID == nil {
		all.byID = map[string]*session{}
	}
	if all.byID[id] == nil {
		all.byID[id] = &session{
			arrived: make(chan struct{}), ended: make(chan struct{}),
			turns: make(chan turn), returned: make(chan struct{}), touched: make(chan struct{}, 1),
		}
	}
	return all.byID[id]
}

// open makes a session known. end has to be given its outcome, which is nil if it was lost.
func (all *sessions) open(attempt *Attempt) (end func(*fleetv1.Outcome)) {
	all.mu.Lock()
	defer all.mu.Unlock()
	id := attempt.ID
	if all.named(id).attempt != nil { // It was handed back unstarted, and has come again.
		delete(all.byID, id)
	}
	s := all.named(id)
	s.attempt, attempt.session = attempt, s
	close(s.arrived)
	return func(outcome *fleetv1.Outcome) {
		if s.why = outcome.GetMessage(); outcome == nil {
			s.why = workerFailed
		}
		close(s.ended)
		time.AfterFunc(remembrance, func() {
			all.mu.Lock()
			defer all.mu.Unlock()
			if all.byID[id] == s {
				delete(all.byID, id)
			}
		})
	}
}

// find gives nil for a session that does not arrive.
func (all *sessions) find(id string) *session {
	all.mu.Lock()
	s := all.named(id)
	all.mu.Unlock()
	select {
	case <-s.arrived:
		return s
	case <-time.After(arrivalPatience):
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if s.attempt != nil {
		return s
	}
	if all.byID[id] == s {
		delete(all.byID, id)
	}
	return nil
}

// Touch restarts a session's idle time, for a call that has to wait.
func (r *Runner) Touch(id string) {
	r.sessions.mu.Lock()
	defer r.sessions.mu.Unlock()
	if s := r.sessions.byID[id]; s != nil {
		select {
		case s.touched <- struct{}{}:
		default:
		}
	}
}
