package plan

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// An assignment that has not arrived after this long is taken for lost.
const resendAfter = time.Second

var errLaterEpoch = errors.New("it has obeyed a later scheduler; if the database was restored from a backup, restart the worker")

// Heartbeat takes in a worker's sign of life, and returns the attempts to send it again. An error
// says why the worker is not heeded.
func (p *Plan) Heartbeat(id uuid.UUID, beat *fleetv1.Heartbeat, now time.Time) (missing []store.QueuedJob, err error) {
	if beat.GetIssued() > p.issued {
		return nil, errLaterEpoch
	}
	w := p.workers[id]
	if offer := beat.GetOffer(); w == nil || len(offer.GetRuntimes()) > len(w.Offer.GetRuntimes()) {
		if err := offer.Check(); err != nil {
			return nil, err
		}
		if w == nil {
			w = p.enrol(store.Worker{ID: id, Offer: offer})
		} else {
			w.heed(offer)
			p.reconsider()
		}
		p.step.Joined = append(p.step.Joined, w.Worker)
	}
	if beat.GetPhase() != fleetv1.Phase_PHASE_UNSPECIFIED {
		p.Drain(id)
	}
	if !w.present && !w.draining {
		w.absence = 0
		p.reconsider()
	}
	survived := w.silence
	w.present, w.silence = beat.GetPhase() != fleetv1.Phase_GONE, 0
	w.heard, w.phase = now, beat.GetPhase()

	held := slices.Sorted(slices.Values(beat.GetHeld()))
	for _, a := range w.unsettled() {
		switch _, arrived := slices.BinarySearch(held, a.job.Assignment); {
		case !w.present && arrived:
			p.setBack(a, causeStopped, "")
		case !w.present:
			p.setBack(a, handedBack, "")
		case arrived:
			a.outlive(survived)
		case now.Sub(a.sent) >= resendAfter:
			a.sent = now
			missing = append(missing, a.job)
		}
	}
	return missing, nil
}

// Drain notes that a worker will start nothing more.
func (p *Plan) Drain(id uuid.UUID) {
	if w := p.workers[id]; w != nil && !w.draining {
		w.draining = true
		p.reconsider()
	}
}

// unsettled lists the open attempts that are not closing, oldest first.
func (w *worker) unsettled() (attempts []*attempt) {
	for _, number := range slices.Sorted(maps.Keys(w.open)) {
		if a := w.open[number]; !a.closing {
			attempts = append(attempts, a)
		}
	}
	return attempts
}

// Directive says what a known worker should hold, going only by what is committed.
func (p *Plan) Directive(id uuid.UUID) *fleetv1.Directive {
	w := p.workers[id]
	directive := &fleetv1.Directive{Issued: p.issued, Draining: w.draining}
	for number, a := range w.open {
		directive.Hold = append(directive.Hold, number)
		if a.cancelled {
			directive.Cancel = append(directive.Cancel, number)
		}
		if a.job.Hosts && p.sessions[a.job.ID].called {
			directive.Called = append(directive.Called, number)
		}
	}
	return directive
}

// Sightings tells how the workers stand. One that this term has not heard is given as heard ages ago.
func (p *Plan) Sightings(now time.Time) (sightings []store.Sighting) {
	for _, w := range p.roster {
		s := store.Sighting{ID: w.ID, Age: now.Sub(w.heard), Phase: w.phase}
		for _, a := range w.running() {
			s.CPUs, s.MemoryMB, s.Running = s.CPUs+a.job.Slots(), s.MemoryMB+a.job.MemoryMB, s.Running+1
		}
		s.Waiting = int32(w.jobs[store.InteractiveLane]+w.jobs[store.BatchLane]+len(w.sessions)) - s.Running
		sightings = append(sightings, s)
	}
	return sightings
}

// Elapse counts time during which every live worker could have been heard, and returns the names
// of those that it gives up for dead. Time spent cut off, or not leading, must not be counted.
func (p *Plan) Elapse(d time.Duration) (dead []string) {
	p.accrue(d)
	// Only a fleet that is up can be said to lack a worker.
	var staffed time.Duration
	if p.staffed() {
		staffed = d
	}
	changed := crosses(&p.mustered, staffed, p.patience.Muster)
	for _, w := range p.roster {
		if !w.usable() && crosses(&w.absence, staffed, p.patience.Return) {
			changed = true
		}
		if !crosses(&w.silence, d, p.patience.Silence) {
			continue
		}
		lost := w.unsettled()
		spareBystanders(lost)
		for _, a := range lost {
			p.setBack(a, causeSilence, "")
		}
		if w.present || len(lost) > 0 {
			dead = append(dead, w.Offer.GetName())
		}
		w.present, changed = false, true
	}
	p.roster = slices.DeleteFunc(p.roster, p.forget)
	if changed {
		p.reconsider()
	}
	return dead
}

// crosses adds d to a total, and tells whether that takes it to the limit.
func crosses(total *time.Duration, d, limit time.Duration) bool {
	before := *total
	*total += d
	return before < limit && *total >= limit
}

func (p *Plan) forget(w *worker) bool {
	if w.silence < p.patience.Silence || len(w.open) > 0 || p.expects(w) {
		return false
	}
	delete(p.workers, w.ID)
	p.step.Forgotten = append(p.step.Forgotten, w.ID)
	return true
}
