package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	// With these a report always fits a message, and one bad report cannot hold up the others.
	maxOutcomeBytes = 900 << 10
	maxFaultRunes   = 1000
)

var errStopping = errors.New("the worker was stopped before the job ended")

// An attempt is an assignment in the worker's hands. It waits, then runs, then has a report.
type attempt struct {
	assignment *fleetv1.Assignment
	spec       *fleetv1.Spec
	received   time.Time
	// stop is set once it runs.
	stop     context.CancelCauseFunc
	report   *fleetv1.Report
	reported time.Time // zero until the report is sent
	// calls is how many are running, if it is a session.
	calls int
}

func (a *attempt) cpus() int32 {
	if a.hosts() {
		return 0
	}
	return a.spec.GetLimits().GetCpus()
}

func (a *attempt) memoryMB() int32   { return a.spec.NeedMemoryMB() }
func (a *attempt) diskMB() int32     { return a.spec.NeedDiskMB() }
func (a *attempt) interactive() bool { return a.assignment.GetInteractive() }

func (w *Worker) receive(group *fleetv1.Assignments) {
	now := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	returned := false
	for _, assignment := range group.GetAssignments() {
		a := &attempt{assignment: assignment, spec: &fleetv1.Spec{}, received: now}
		if !w.ledger.admit(a) {
			continue
		}
		err := proto.Unmarshal(assignment.GetSpec(), a.spec)
		withheld := len(assignment.GetSpec()) == 0
		assignment.Spec = nil
		switch {
		case err != nil:
			w.post(a, faultReport(fmt.Errorf("reading the job: %w", err)))
		case withheld:
			w.post(a, outcomeReport(fleetv1.Unrun(sandqv1.State_REJECTED, "the database no longer holds the job as it was accepted, so it was not run; tell your operator")))
		case w.draining():
			w.post(a, returnedReport(whyDraining))
		case a.spec.IsCall() && w.sessionOf(a) == nil:
			w.post(a, returnedReport(whyNoSession))
		default:
			w.slots.enqueue(a)
			continue
		}
		returned = true
	}
	w.startWaiting()
	if returned {
		w.flush(true)
	}
}

// startWaiting starts every attempt that there is room for.
func (w *Worker) startWaiting() {
	if w.probes > 0 {
		return
	}
	for a := w.slots.take(); a != nil; a = w.slots.take() {
		ctx, stop := context.WithCancelCause(context.Background())
		a.stop = stop
		w.enter(a)
		w.running.Go(func() {
			defer stop(nil)
			began := time.Now()
			report := w.run(ctx, a)
			report.Ran = durationpb.New(time.Since(began))
			observe(a, began, report)
			w.mu.Lock()
			defer w.mu.Unlock()
			w.slots.vacate(a)
			w.leave(a)
			w.post(a, report)
			w.startWaiting()
			w.flushIfDue(a.interactive() || ctx.Err() != nil)
		})
	}
}

func (w *Worker) run(ctx context.Context, a *attempt) *fleetv1.Report {
	queued := a.assignment.GetWaited().AsDuration() + time.Since(a.received)
	w.note(slog.LevelDebug, "starting", a)
	outcome, err := w.config.Execute(ctx, a.assignment, a.spec)
	// No caller asked for this stop, so it must not become the verdict.
	if errors.Is(err, errStopping) || (err != nil || outcome.GetState() == sandqv1.State_CANCELLED) && errors.Is(context.Cause(ctx), errStopping) {
		w.note(slog.LevelInfo, "stopped a job to shut down", a)
		return &fleetv1.Report{Ending: &fleetv1.Report_Interrupted{Interrupted: errStopping.Error()}}
	}
	if outcome.GetState() == sandqv1.State_CANCELLED && errors.Is(context.Cause(ctx), errDrained) {
		blameDrain(outcome)
	}
	if err == nil {
		err = checkSendable(outcome)
	}
	if err != nil {
		return w.fail(a, err)
	}
	outcome.QueueTime = durationpb.New(queued + outcome.GetQueueTime().AsDuration())
	return outcomeReport(outcome)
}

// fail hands an attempt back only from a worker that is leaving. From one that stays, a job that
// can never start would come back for ever.
func (w *Worker) fail(a *attempt, err error) *fleetv1.Report {
	w.probe(a.assignment.GetTenant())
	if errors.Is(err, ErrNotStarted) && w.Err() != nil {
		w.note(slog.LevelWarn, "unstarted", a, "error", err)
		return returnedReport("the worker's sandbox is broken")
	}
	w.note(slog.LevelWarn, "lost an attempt", a, "error", err)
	return faultReport(err)
}

func (w *Worker) note(level slog.Level, message string, a *attempt, more ...any) {
	if ctx := context.Background(); w.config.Logger.Enabled(ctx, level) {
		id, _ := uuid.FromBytes(a.assignment.GetExecutionId())
		w.config.Logger.Log(ctx, level, message, append([]any{"execution", id, "attempt", a.assignment.GetAttempt()}, more...)...)
	}
}

func checkSendable(outcome *fleetv1.Outcome) error {
	data, err := proto.Marshal(outcome)
	if err != nil {
		return fmt.Errorf("encoding the outcome: %w", err)
	}
	if len(data) > maxOutcomeBytes {
		return fmt.Errorf("an outcome of %d bytes does not fit a message", len(data))
	}
	return nil
}

func outcomeReport(outcome *fleetv1.Outcome) *fleetv1.Report {
	return &fleetv1.Report{Ending: &fleetv1.Report_Outcome{Outcome: outcome}}
}

func faultReport(err error) *fleetv1.Report {
	text := strings.ToValidUTF8(fmt.Sprintf("%.*s", maxFaultRunes, err), "\uFFFD")
	return &fleetv1.Report{Ending: &fleetv1.Report_Fault{Fault: text}}
}

func returnedReport(why string) *fleetv1.Report {
	return &fleetv1.Report{Ending: &fleetv1.Report_Returned{Returned: why}}
}
