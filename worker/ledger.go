package worker

import fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"

// A ledger lets each assignment in at most once, however assignments and directives are repeated
// and reordered, while remembering only those still open.
//
// A number above issued is new unless it is held. One up to issued is new only if it is awaited.
type ledger struct {
	held   map[uint64]*attempt
	issued uint64
	// awaited are the numbers that a directive named before they arrived.
	awaited map[uint64]bool
}

func newLedger() ledger {
	return ledger{held: map[uint64]*attempt{}, awaited: map[uint64]bool{}}
}

// admit takes hold of an attempt, unless it has been seen before or is already settled.
func (l *ledger) admit(a *attempt) bool {
	number := a.assignment.GetNumber()
	if l.held[number] != nil || number <= l.issued && !l.awaited[number] {
		return false
	}
	delete(l.awaited, number)
	l.held[number] = a
	return true
}

// settle lets go of what a directive says is settled, and returns it.
func (l *ledger) settle(directive *fleetv1.Directive) (settled []*attempt) {
	open := make(map[uint64]bool, len(directive.GetHold()))
	for _, number := range directive.GetHold() {
		open[number] = true
		if number > l.issued && l.held[number] == nil {
			l.awaited[number] = true
		}
	}
	for number := range l.awaited {
		if number <= directive.GetIssued() && !open[number] {
			delete(l.awaited, number)
		}
	}
	for number, a := range l.held {
		if number <= directive.GetIssued() && !open[number] {
			delete(l.held, number)
			settled = append(settled, a)
		}
	}
	l.issued = max(l.issued, directive.GetIssued())
	return settled
}
