package plan

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
)

const (
	suspectLosses = 2
	// A job that has lost an attempt is on trial until its worker has outlived this much of the next.
	// It is the default wall limit, so most trials last the whole attempt.
	trialLength = 30 * time.Second
)

// suspect tells whether a job may be what kills workers, or could not afford to meet that job again.
//
// Waiting for an empty worker could take days, so a suspect joins only attempts that it cannot cost
// anything, and that are not on trial themselves. Nothing joins it during its own trial.
func suspect(job store.QueuedJob) bool {
	return job.Losses > 0 && job.Losses >= min(suspectLosses, job.MaxAttempts-1)
}

func (a *attempt) barsSuspects() bool { return a.job.MaxAttempts == 1 || a.trial > 0 }

// countTrial adds an attempt to what its worker knows of suspects, or with -1 takes it out.
func (a *attempt) countTrial(sign int) {
	if a.barsSuspects() {
		a.worker.barring += sign
	}
	if a.trial > 0 && suspect(a.job) {
		a.worker.suspects += sign
	}
}

// beginTrial is for an attempt that is about to join its worker's.
func (a *attempt) beginTrial() {
	if a.job.Losses > 0 {
		a.trial = trialLength
	}
	if suspect(a.job) {
		for _, neighbour := range a.worker.open {
			neighbour.spared = true
		}
	}
}

// outlive counts time that a worker has turned out to survive with the attempt.
func (a *attempt) outlive(d time.Duration) {
	a.countTrial(-1)
	a.trial = max(0, a.trial-d)
	a.countTrial(1)
}

// spareBystanders is for a dead worker's attempts. If a suspect is among them, the blame goes to
// those on trial, or with none of those to the suspects, which may have killed it after their trials.
func spareBystanders(lost []*attempt) {
	isSuspect, onTrial := func(a *attempt) bool { return suspect(a.job) }, func(a *attempt) bool { return a.trial > 0 }
	if !slices.ContainsFunc(lost, isSuspect) {
		return
	}
	blamed := isSuspect
	if slices.ContainsFunc(lost, onTrial) {
		blamed = onTrial
	}
	for _, a := range lost {
		a.spared = a.spared || !blamed(a)
	}
}

// Charged lists the jobs that workers hold and that have losses, which a checkpoint may reset.
func (p *Plan) Charged() (ids []uuid.UUID) {
	for _, w := range p.roster {
		for _, a := range w.open {
			if a.job.Losses > 0 {
				ids = append(ids, a.job.ID)
			}
		}
	}
	return ids
}

// Cleared takes in those of Charged that turn out to have no losses any more.
func (p *Plan) Cleared(jobs []store.QueuedJob) {
	for _, job := range jobs {
		if w := p.workers[job.WorkerID]; w != nil {
			if a := w.open[job.Assignment]; a != nil && !a.closing {
				a.outlive(trialLength)
				a.job.Losses = 0
			}
		}
	}
}
