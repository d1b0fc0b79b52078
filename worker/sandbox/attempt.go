package sandbox

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/cgroup"
	"github.com/sandq-dev/sandq/worker/sandbox/inside"
)

const (
	// checkInterval is how often a running job's CPU time and memory kills are looked at.
	checkInterval = 50 * time.Millisecond
	// stall is a time between two such looks that shows the worker to have been paused.
	stall = 500 * time.Millisecond
	// A job has this much processor time to answer each of its last calls, and must find it within
	// lastCallPatience. By the clock alone, load or its own throttling would cost it its output.
	lastCallGrace    = 50 * time.Millisecond
	lastCallPatience = 500 * time.Millisecond
	// exitPatience is how long a killed job may take to be gone.
	exitPatience = 30 * time.Second
)

var errEvicted = errors.New("the host ran short of memory and killed the job")

// An attempt follows one job from its start until all its processes are gone.
type attempt struct {
	cell *cell
	job  *Job

	result Result
	exit   inside.Exit
	ended  bool
	fault  error
}

func (a *attempt) run(ctx context.Context) (*Result, error) {
	cpus := int64(a.job.Limits.CPUs)
	a.cell.sandbox.busy.Add(cpus)
	defer a.cell.sandbox.busy.Add(-cpus)
	started := time.Now()
	if err := a.cell.start(a.job.Command); err != nil {
		return nil, err
	}
	ending, err := a.follow(ctx, started.Add(a.job.Limits.Wall))
	a.result.Started, a.result.Wall = started, time.Since(started)
	if err == nil && !a.ended {
		err = a.stop(ending)
	}
	if err := errors.Join(err, a.fault); err != nil {
		return nil, err
	}
	usage, err := a.sweep()
	if err != nil {
		return nil, err
	}
	return a.conclude(ending, usage)
}

// follow returns when the job has exited, or with the reason to stop it.
func (a *attempt) follow(ctx context.Context, deadline time.Time) (Ending, error) {
	watcher := a.cell.watcher
	defer context.AfterFunc(ctx, func() { watcher.wakeAt(time.Now()) })()
	for since, used := time.Now(), time.Duration(0); ; {
		watcher.wakeAt(since.Add(min(checkInterval, deadline.Sub(since))))
		if ctx.Err() != nil {
			return Cancelled, nil
		}
		watcher.wait(func() bool { return a.poll() || a.overflowed() })
		if a.ended {
			return Exited, nil
		}
		usage, err := a.cell.group.Usage()
		if ending := a.exceeded(usage); ending != Exited || err != nil {
			return ending, err
		}
		if usage.Evicted {
			return Exited, errEvicted
		}
		now := time.Now()
		deadline = deadline.Add(a.lost(now.Sub(since), usage.CPU-used))
		if since, used = now, usage.CPU; !now.Before(deadline) {
			return WallExceeded, nil
		}
	}
}

// lost is how much of a span the job may have lost by the worker's doing, which does not count
// against it: to a stalled worker that read none of its output, or to there being more jobs than
// processors. One that slept lost nothing to those.
func (a *attempt) lost(span, cpu time.Duration) time.Duration {
	s := a.cell.sandbox
	ran := cpu / time.Duration(a.job.Limits.CPUs)
	if span > stall {
		return max(0, span-ran-checkInterval)
	}
	excess := float64(s.busy.Load())/float64(s.cpus) - 1
	return max(0, min(time.Duration(float64(ran)*excess), span-ran))
}

// poll takes in what the job has written, and tells whether its process has ended.
func (a *attempt) poll() bool {
	if !a.ended {
		a.exit, a.ended, a.fault = a.cell.seat.exit()
	}
	a.drain()
	return a.ended
}

// drain reads what the pipes hold, but stops a little past the limit: a job can write as fast.
func (a *attempt) drain() {
	seat, r := a.cell.seat, &a.result
	limit := a.job.Limits.OutputBytes + keptBytes
	r.Stdout.readFrom(seat.stdout.reader, limit-int64(len(r.Stderr.Data)))
	r.Stderr.readFrom(seat.stderr.reader, limit+keptBytes-int64(len(r.Stdout.Data)))
}

func (a *attempt) overflowed() bool {
	return int64(len(a.result.Stdout.Data)+len(a.result.Stderr.Data)) > a.job.Limits.OutputBytes
}

func (a *attempt) exceeded(usage cgroup.Usage) Ending {
	switch {
	case usage.OutOfMemory:
		return MemoryExceeded
	case a.overflowed():
		return OutputExceeded
	case usage.CPU > a.job.Limits.CPU:
		return CPUExceeded
	}
	return Exited
}

// stop kills the job. One that may still have output to hand over gets its last calls first.
func (a *attempt) stop(why Ending) error {
	if why != OutputExceeded {
		for _, signal := range a.job.LastCalls {
			if err := a.lastCall(signal); err != nil || a.ended {
				return err
			}
		}
	}
	if err := a.signal(unix.SIGKILL); err != nil || a.awaitExit(exitPatience) {
		return err
	}
	return errors.New("the job outlived SIGKILL")
}

func (a *attempt) lastCall(signal unix.Signal) error {
	before, err := a.cell.group.Usage()
	err = errors.Join(err, a.signal(signal))
	deadline := time.Now().Add(lastCallPatience)
	for now := before; err == nil && now.CPU-before.CPU < lastCallGrace && time.Now().Before(deadline); now, err = a.cell.group.Usage() {
		if a.awaitExit(lastCallGrace / 2) {
			break
		}
	}
	return err
}

func (a *attempt) signal(signal unix.Signal) error {
	return a.cell.order(inside.Order{Do: inside.Signal, Signal: signal})
}

func (a *attempt) awaitExit(patience time.Duration) bool {
	// A cancellation may wake the watcher early.
	for deadline := time.Now().Add(patience); !a.ended && time.Now().Before(deadline); {
		a.cell.watcher.wakeAt(deadline)
		a.cell.watcher.wait(a.poll)
	}
	return a.ended
}

// sweep ends the processes that the job left behind, and gives its final usage.
func (a *attempt) sweep() (cgroup.Usage, error) {
	usage, err := a.cell.group.Usage()
	// A job is also killed when its cell's init dies. Init's answer shows that it was not that.
	if err != nil || usage.Processes == 0 && a.exit.Status.Signal() != unix.SIGKILL {
		return usage, err
	}
	if err := a.cell.order(inside.Order{Do: inside.Sweep}); err != nil {
		return usage, err
	}
	a.drain()
	return a.cell.group.Usage()
}

func (a *attempt) conclude(ending Ending, usage cgroup.Usage) (*Result, error) {
	if usage.Evicted {
		return nil, errEvicted
	}
	r := &a.result
	r.Ending, r.Status = ending, unix.WaitStatus(unix.SIGKILL)
	if ending == Exited {
		r.Ending, r.Status = a.exceeded(usage), a.exit.Status
	}
	if a.overflowed() {
		r.Stdout.keepEnds()
		r.Stderr.keepEnds()
	}
	r.CPU, r.PeakMemoryBytes, r.ForkRefused = usage.CPU, usage.PeakMemoryBytes, usage.ForkRefused
	if r.PeakMemoryBytes == 0 {
		r.PeakMemoryBytes = a.exit.PeakResidentKiB << 10
	}
	r.DiskFull = r.Status != 0 && a.cell.scratch.full()
	return r, nil
}
