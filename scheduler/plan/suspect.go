package plan

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
)

const (
	suspectLosses = 2
	// An attempt is young until its worker has outlived this much of it, and meanwhile on trial if its
	// job has lost one before. It is the default wall limit, so most trials last the whole attempt.
	trialLength = 30 * time.Second
)

// suspect tells whether a job may be what kills workers, or could not afford to meet that job again.
//
// Waiting for an empty worker could take days, so a suspect joins only attempts that it cannot make
// LOST, and that are not on trial themselves. Nothing joins it during its own trial.
func suspect(job store.QueuedJob) bool {
	return job.Losses > 0 && job.Losses >= min(suspectLosses, job.MaxAttempts-1)
}

func (a *attempt) onTrial() bool { return a.youth > 0 && a.job.Losses > 0 }

func (a *attempt) barsSuspects() bool { return runsOnce(&a.job) || a.onTrial() }

// wouldBarSuspects is barsSuspects for a job that has yet to be placed.
func wouldBarSuspects(job *store.QueuedJob) bool { return runsOnce(job) || job.Losses > 0 }

// runsOnce leaves sessions and their calls out. Most workers may have one for days, and a suspect
// would have nowhere to go.
func runsOnce(job *store.QueuedJob) bool { return job.MaxAttempts == 1 && job.Session == uuid.Nil }

// countTrial adds an attempt to what its worker knows of suspects, or with -1 takes it out.
func (a *attempt) countTrial(sign int) {
	if a.barsSuspects() {
		a.worker.barring += sign
	}
	if a.onTrial() && suspect(a.job) {
		a.worker.suspects += sign
	}
}

// outlive counts time that a worker has turned out to survive with the attempt.
func (a *attempt) outlive(d time.Duration) {
	a.countTrial(-1)
	a.youth = max(0, a.youth-d)
	a.countTrial(1)
}

// spareBystanders is for attempts that are lost together, a suspect among them. If some are on trial
// and others have shown that they do not kill at once, only the former are to blame.
//
// Where all are young, as they are when they start again side by side, all are charged, so that a
// killer cannot hide behind a suspect. And a death that spares a slow killer charges no job for the
// first time, so those that can take its blame run out.
func spareBystanders(lost []*attempt) {
	isSuspect, proven := func(a *attempt) bool { return suspect(a.job) }, func(a *attempt) bool { return a.youth == 0 }
	if slices.ContainsFunc(lost, isSuspect) && slices.ContainsFunc(lost, (*attempt).onTrial) && slices.ContainsFunc(lost, proven) {
		for _, a := range lost {
			a.spared = a.spared || !a.onTrial()
		}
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
