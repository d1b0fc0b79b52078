package runner

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/sandbox"
	"github.com/sandq-dev/sandq/worker/saves"
)

// An attendant does for a job what is done only once it has run for a while: it passes its output
// on, saves its folders, answers for it, and has it make way in a drain.
type attendant struct {
	runner  *Runner
	attempt *Attempt
	// ctx ends when the attempt is told to stop, or is suspended before its program is attended.
	ctx  context.Context
	stop context.CancelCauseFunc
	// wanted outlasts a caller's cancel, since what the job wrote is still saved then. It ends with
	// ctx for any other cause.
	wanted context.Context
	// attending is closed once running is set, for a job with a checkpoint.
	attending chan struct{}
	// flush is the signal that has the program hand over its buffered output, if there is one.
	flush unix.Signal

	running *sandbox.Running
	chores  sync.WaitGroup
	relay   relay
	folders *saves.Folders // nil for a job with no checkpoint or volume
	// unsaved is why the last save failed, if it did.
	unsaved atomic.Pointer[string]
}

// newAttendant gives one that has to be dismissed.
func (r *Runner) newAttendant(ctx context.Context, attempt *Attempt) *attendant {
	a := &attendant{runner: r, attempt: attempt, ctx: ctx, wanted: ctx, stop: func(error) {}}
	if len(attempt.Spec.GetFolders()) == 0 {
		return a
	}
	wanted, abandon := context.WithCancel(context.WithoutCancel(ctx))
	a.ctx, a.stop = context.WithCancelCause(ctx)
	a.wanted, a.attending = wanted, make(chan struct{})
	context.AfterFunc(a.ctx, func() {
		if !errors.Is(context.Cause(a.ctx), context.Canceled) {
			abandon()
		}
	})
	if saving := attempt.Spec.GetSaving(); saving != nil {
		go a.makeWay(saving.GetGrace().AsDuration())
	}
	return a
}

// makeWay answers a drain. A job that is still being fetched, compiled or restored has nothing to save.
func (a *attendant) makeWay(grace time.Duration) {
	select {
	case <-a.ctx.Done():
		return
	case <-a.attempt.Suspend:
	}
	select {
	case <-a.attending:
		_ = a.running.Terminate(grace) // If it is over, so much the better.
	default:
		a.stop(ErrSuspended)
	}
}

// dismiss is given how the attempt ended, and keeps what makeWay did from becoming its verdict.
func (a *attendant) dismiss(outcome *fleetv1.Outcome, err error) (*fleetv1.Outcome, error) {
	a.stop(nil)
	if (err != nil || outcome.GetState() == sandqv1.State_CANCELLED) && errors.Is(context.Cause(a.ctx), ErrSuspended) {
		return nil, ErrSuspended
	}
	return outcome, err
}

func (a *attendant) attend(running *sandbox.Running) {
	a.running, a.relay = running, relay{running: running, gateway: a.attempt.Gateway}
	a.runner.attended.Store(a.attempt.ID, a)
	a.chores.Go(a.relay.run)
	if saving := a.attempt.Spec.GetSaving(); saving != nil {
		close(a.attending)
		a.chores.Go(func() { a.keepSaving(saving.GetInterval().AsDuration()) })
	}
}

// leave returns once all that attend started has ended.
func (a *attendant) leave() {
	if a.running != nil {
		a.runner.attended.CompareAndDelete(a.attempt.ID, a)
		a.chores.Wait()
	}
}

// Inquire answers for an attempt, with nothing unless its program is running.
func (r *Runner) Inquire(inquiry *fleetv1.Inquiry) *sandqv1.Progress {
	found, ok := r.attended.Load(string(inquiry.GetExecutionId()))
	if !ok {
		return &sandqv1.Progress{}
	}
	a := found.(*attendant)
	if inquiry.GetFlush() && a.flush != 0 {
		_ = a.running.Signal(a.flush) // Progress fails for the same reasons.
	}
	p, err := a.running.Progress()
	if err != nil {
		return &sandqv1.Progress{}
	}
	progress := &sandqv1.Progress{
		WallSeconds: p.Wall.Seconds(), CpuSeconds: p.CPU.Seconds(), MemoryBytes: p.MemoryBytes, PeakMemoryBytes: p.PeakMemoryBytes, DiskBytes: p.DiskBytes,
	}
	if why := a.unsaved.Load(); why != nil {
		progress.SaveError = *why
	}
	return progress
}
