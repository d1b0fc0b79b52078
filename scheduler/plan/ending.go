package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Why an attempt was lost, as the audit trail has it.
const (
	handedBack   = ""
	causeSilence = "the worker fell silent"
	causeStopped = "the worker stopped"
	causeFault   = "the worker could not see it through"
	causeDrain   = "the worker was shut down"
)

// The states that a worker can find a program in.
var verdicts = []sandqv1.State{
	sandqv1.State_SUCCEEDED, sandqv1.State_FAILED, sandqv1.State_TIMED_OUT, sandqv1.State_MEMORY_EXCEEDED,
	sandqv1.State_OUTPUT_EXCEEDED, sandqv1.State_COMPILE_FAILED, sandqv1.State_REJECTED,
}

// Report takes in what a worker says became of the nth attempt at execution id.
func (p *Plan) Report(workerID, id uuid.UUID, nth int32, report *fleetv1.Report, now time.Time) {
	var a *attempt
	if w := p.workers[workerID]; w != nil {
		a = w.open[report.GetNumber()]
	}
	outcome := report.GetOutcome()
	if a == nil || a.closing || a.job.ID != id || a.job.Attempt != nth {
		sameAttempt := func(r store.LateResult) bool { return r.ID == id && r.Attempt == nth }
		if outcome != nil && !slices.ContainsFunc(p.step.Late, sameAttempt) {
			p.step.Late = append(p.step.Late, store.LateResult{ID: id, Attempt: nth, State: outcome.GetState()})
		}
		return
	}
	a.measured(report.GetRan().AsDuration())
	switch {
	case slices.Contains(verdicts, outcome.GetState()):
		if !a.job.Hosts {
			a.worker.fade(now)
			a.worker.pace++
		}
		p.close(a)
		p.end(a, outcome)
	// Only a caller can make CANCELLED the verdict: of a call, also by closing its session. A drain
	// closes sessions too.
	case outcome.GetState() == sandqv1.State_CANCELLED && (a.cancelled || a.job.Hosts || a.job.IsCall() && outcome.GetSessionEnded()):
		p.close(a)
		p.end(a, outcome)
	case report.GetReturned() != "":
		a.worker.pace = 0 // It is stuck, however fast it was.
		p.setBack(a, handedBack, "")
	case report.GetInterrupted() != "":
		p.setBack(a, causeDrain, "")
	default:
		if a.worker.suspects > 0 {
			spareBystanders(a.worker.unsettled())
		}
		p.setBack(a, causeFault, report.GetFault())
	}
}

// Cancel takes in the jobs that callers have asked to stop, and returns the workers to tell.
func (p *Plan) Cancel(jobs []store.QueuedJob) (workers []uuid.UUID) {
	for _, job := range jobs {
		if job.Assignment == 0 {
			// It came back from its worker just as it was flagged.
			p.endWaiting(job, fleetv1.Unrun(sandqv1.State_CANCELLED, "cancelled while it waited for a worker"))
			continue
		}
		if w := p.workers[job.WorkerID]; w != nil && w.open[job.Assignment] != nil && !w.open[job.Assignment].cancelled {
			w.open[job.Assignment].cancelled = true
			if !slices.Contains(workers, w.ID) {
				workers = append(workers, w.ID)
			}
		}
	}
	return workers
}

func (p *Plan) close(a *attempt) {
	a.closing = true
	a.unload()
	p.closing = append(p.closing, a)
}

// setBack closes an attempt that has no result, and ends its job if there is to be no other.
func (p *Plan) setBack(a *attempt, cause, detail string) {
	p.close(a)
	a.handedBack = cause == handedBack
	uncharged := (cause == causeDrain || cause != handedBack && a.spared) && a.job.MaxAttempts > 1
	// The store checks this against its own count, which a checkpoint may have reset.
	spent := cause != handedBack && !uncharged && a.job.Losses+1 >= a.job.MaxAttempts
	p.step.Setbacks = append(p.step.Setbacks, store.Setback{
		Job: a.job, Worker: a.worker.Offer.GetName(), Runtime: a.worker.runtimes[a.job.Runtime],
		Cause: cause, Uncharged: uncharged, Final: spent || a.cancelled,
	})
	if detail != "" {
		detail = " (" + detail + ")"
	}
	switch {
	case a.cancelled && a.job.Hosts && cause != handedBack:
		p.end(a, fleetv1.Unrun(sandqv1.State_CANCELLED, "it was closed, but any volumes may not have been saved, because "+cause+detail))
	case a.cancelled:
		p.end(a, fleetv1.Unrun(sandqv1.State_CANCELLED, "cancelled, and its worker gave no result"))
	case spent && a.job.Session != uuid.Nil:
		p.end(a, p.lostInSession(a, cause, detail))
	case spent:
		p.end(a, fleetv1.Unrun(sandqv1.State_LOST, fmt.Sprintf(
			"every attempt allowed (max_attempts is %d) was lost, the last because %s; the job may have run in part or whole",
			a.job.MaxAttempts, cause+detail)))
	}
}

func (p *Plan) end(a *attempt, outcome *fleetv1.Outcome) {
	outcome.RuntimeDigest = a.worker.runtimes[a.job.Runtime]
	p.step.Endings = append(p.step.Endings, ending(a.job, a.worker.Offer.GetName(), outcome))
}

func (p *Plan) endWaiting(job store.QueuedJob, outcome *fleetv1.Outcome) {
	p.step.Endings = append(p.step.Endings, ending(job, "", outcome))
}

func ending(job store.QueuedJob, worker string, outcome *fleetv1.Outcome) *store.Ending {
	return &store.Ending{ID: job.ID, Tenant: job.Tenant, Batch: job.Batch, Attempt: job.Attempt, Worker: worker, Outcome: outcome}
}
