package worker

import (
	"time"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// A result costs the control plane 1 ms alone and a tenth of that in a group, so batch results
// wait for one another: this long at most, or until there are this many.
const (
	lingerTime  = 100 * time.Millisecond
	lingerCount = 128
)

// post gives an attempt its report, to go with the next flush.
func (w *Worker) post(a *attempt, report *fleetv1.Report) {
	report.Number, report.Token = a.assignment.GetNumber(), a.assignment.GetToken()
	a.report, a.spec = report, nil
	w.outbox = append(w.outbox, a)
}

// flushIfDue flushes now or sees that it happens soon. Reports earn the next assignments, so they
// go while half the waiting line is left to run on.
func (w *Worker) flushIfDue(awaited bool) {
	urgent := awaited || w.slots.waiting() == 0
	switch {
	case urgent || len(w.outbox) >= min(lingerCount, w.slots.waiting()):
		w.flush(urgent)
	case w.linger == nil:
		w.linger = time.AfterFunc(lingerTime, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.flush(false)
		})
	}
}

func (w *Worker) flush(urgent bool) {
	if w.linger != nil {
		w.linger.Stop()
		w.linger = nil
	}
	now := time.Now()
	reports := make([]*fleetv1.Report, len(w.outbox))
	for i, a := range w.outbox {
		reports[i], a.reported = a.report, now
	}
	w.outbox = nil
	w.config.Bus.Report(w.id, &fleetv1.Reports{Reports: reports, Urgent: urgent, Draining: w.draining()})
}
