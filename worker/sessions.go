package worker

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const whyNoSession = "its session is not running here"

// errDrained ends a session as a caller's cancel would. Were it lost instead, so would be what it
// wrote to its volumes.
var errDrained = fmt.Errorf("the worker is draining: %w", context.Canceled)

func (a *attempt) hosts() bool { return a.spec.GetHosting() != nil }

// sessionOf is nil unless the session that a call names has been started, and is its tenant's.
func (w *Worker) sessionOf(call *attempt) *attempt {
	if s := w.sessions[string(call.spec.GetSessionId())]; s != nil && s.assignment.GetTenant() == call.assignment.GetTenant() {
		return s
	}
	return nil
}

// enter notes that an attempt has been started.
func (w *Worker) enter(a *attempt) {
	switch {
	case a.hosts():
		w.sessions[string(a.assignment.GetExecutionId())] = a
	case a.spec.IsCall():
		w.sessionOf(a).calls++
	}
}

// leave notes that it has ended. Calls that wait for a session that is no more are handed back, since
// only the scheduler knows whether it has ended or has yet to start.
func (w *Worker) leave(a *attempt) {
	switch {
	case a.hosts():
		id := a.assignment.GetExecutionId()
		delete(w.sessions, string(id))
		w.handBack(whyNoSession, func(call *attempt) bool { return bytes.Equal(call.spec.GetSessionId(), id) })
	case a.spec.IsCall():
		if s := w.sessionOf(a); s != nil {
			s.calls--
			w.endIfDrained(s)
		}
	}
}

// endIfDrained keeps a drain from waiting for a session, but for the call that it is running.
func (w *Worker) endIfDrained(session *attempt) {
	if w.draining() && session.calls == 0 {
		session.stop(errDrained)
	}
}

// blameDrain puts the true reason in place of the first that a session's outcome gives. What
// follows may say that its volumes were not saved.
func blameDrain(outcome *fleetv1.Outcome) {
	clauses := strings.Split(outcome.GetMessage(), "; ")
	clauses[0] = "its worker was shut down"
	outcome.Message = strings.Join(clauses, "; ")
}

// keepAwake is for the sessions that have a call waiting.
func (w *Worker) keepAwake(numbers []uint64) {
	for _, number := range numbers {
		if a := w.ledger.held[number]; a != nil && w.config.Touch != nil {
			w.config.Touch(string(a.assignment.GetExecutionId()))
		}
	}
}
