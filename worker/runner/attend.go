package runner

import (
	"context"
	"sync"
	"sync/atomic"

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
	// ctx ends when the attempt is told to stop.
	ctx context.Context
	// flush is the signal that has the program hand over its buffered output, if there is one.
	flush unix.Signal

	running *sandbox.Running
	chores  sync.WaitGroup
	relay   relay
	folders *saves.Folders // nil for a job with no checkpoint or volume
	// unsaved is why the last save failed, if it did.
	unsaved atomic.Pointer[string]
}

func (a *attendant) attend(running *sandbox.Running) {
	a.running, a.relay = running, relay{running: running, gateway: a.attempt.Gateway}
	a.runner.attended.Store(a.attempt.ID, a)
	a.chores.Go(a.relay.run)
	saving := a.attempt.Spec.GetSaving()
	if saving == nil {
		return
	}
	a.chores.Go(func() { a.keepSaving(saving.GetInterval().AsDuration()) })
	a.chores.Go(func() {
		select {
		case <-a.attempt.Suspend:
			_ = running.Terminate(saving.GetGrace().AsDuration()) // If it is over, so much the better.
		case <-running.Over().Done():
		}
	})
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
