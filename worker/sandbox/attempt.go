package sandbox

import (
	"cmp"
	"context"
	"errors"
	"sync"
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
)

var errEvicted = errors.New("the host ran short of memory and killed the job")

// An attempt follows one job from its start until all its processes are gone, or else one call in
// a resident job until that is answered.
type attempt struct {
	cell *cell
	job  *Job
	// listen tells how it ended, if it has.
	listen func() (exit inside.Exit, ended bool, err error)

	started time.Time
	exit    inside.Exit
	ended   bool
	fault   error
	running *Running // nil until the job is attended

	// mu guards what follows, and the cell's link while the job is attended.
	mu       sync.Mutex
	printout printout
	// frozenAt is zero unless the job is frozen, and frozenFor counts the times before.
	frozenAt  time.Time
	frozenFor time.Duration
	// graceEnds is zero until the job is told to terminate, and then a value of elapsed.
	graceEnds   time.Duration
	sampledPeak int64
}

// elapsed is how long the job has been let run.
func (a *attempt) elapsed(now time.Time) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	return cmp.Or(a.frozenAt, now).Sub(a.started) - a.frozenFor
}

// grace tells whether the job was told to terminate, and whether its time for that is up.
func (a *attempt) grace() (given, spent bool) {
	elapsed := a.elapsed(time.Now())
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.graceEnds > 0, a.graceEnds > 0 && elapsed > a.graceEnds
}

func (a *attempt) run(ctx context.Context) (*Result, error) {
	if a.job.Host != nil {
		return reside(ctx, a.cell, a.job)
	}
	a.begin(a.cell.seat.exit)
	defer a.finish()
	if err := a.cell.start(a.job.Command); err != nil {
		return nil, err
	}
	ending, err := a.follow(ctx)
	wall := a.elapsed(time.Now())
	if a.running != nil {
		a.running.close()
	}
	if given, _ := a.grace(); given && ending != Cancelled {
		ending = Terminated
		a.linger(ctx)
	}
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
	return a.conclude(ending, wall, usage)
}

func (a *attempt) begin(listen func() (inside.Exit, bool, error)) {
	a.cell.sandbox.busy.Add(int64(a.job.Limits.CPUs))
	a.printout = printout{limit: a.job.Limits.OutputBytes, endless: a.job.Limits.EndlessOutput}
	a.printout.stdout.mask, a.printout.stderr.mask = a.job.Mask.Stream(), a.job.Mask.Stream()
	a.listen, a.started = listen, time.Now()
}

func (a *attempt) finish() { a.cell.sandbox.busy.Add(-int64(a.job.Limits.CPUs)) }

// follow returns when the job has exited, or with the reason to stop it.
func (a *attempt) follow(ctx context.Context) (Ending, error) {
	watcher := a.cell.watcher
	defer context.AfterFunc(ctx, func() { watcher.wakeAt(time.Now()) })()
	for allowed, elapsed, used := a.job.Limits.Wall, time.Duration(0), time.Duration(0); ; {
		watcher.wakeAt(time.Now().Add(min(checkInterval, allowed-elapsed)))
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
		now := a.elapsed(time.Now())
		allowed += a.lost(now-elapsed, usage.CPU-used)
		if elapsed, used = now, usage.CPU; elapsed >= allowed {
			return WallExceeded, nil
		}
		if _, spent := a.grace(); spent {
			return Terminated, nil
		}
		if a.running == nil && a.job.Attend != nil && elapsed >= attendAfter {
			a.running = &Running{attempt: a}
			a.running.over, a.running.end = context.WithCancel(context.Background())
			a.job.Attend(a.running)
		}
		a.samplePeak()
	}
}

// samplePeak is for a job on disk, whose files' pages fill the kernel's own figure up to the limit.
func (a *attempt) samplePeak() {
	if a.job.Disk != "" {
		memory, _ := a.cell.group.Memory() // Usage has just read the same group.
		a.mu.Lock()
		defer a.mu.Unlock()
		a.sampledPeak = max(a.sampledPeak, memory)
	}
}

func (a *attempt) peak(usage cgroup.Usage) int64 {
	if a.job.Disk == "" {
		return usage.PeakMemoryBytes
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.sampledPeak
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
		a.exit, a.ended, a.fault = a.listen()
	}
	a.drain()
	return a.ended
}

func (a *attempt) drain() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.printout.read(a.cell.seat.streams)
}

func (a *attempt) overflowed() bool { return !a.printout.endless && a.printout.overflowed() }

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

func (a *attempt) conclude(ending Ending, wall time.Duration, usage cgroup.Usage) (*Result, error) {
	if usage.Evicted {
		return nil, errEvicted
	}
	r := &Result{Ending: ending, Status: unix.WaitStatus(unix.SIGKILL), Started: a.started, Wall: wall}
	if ending == Exited {
		r.Ending, r.Status = a.exceeded(usage), a.exit.Status
	}
	a.mu.Lock()
	r.Stdout, r.Stderr = a.printout.final(r.CutShort())
	a.mu.Unlock()
	r.CPU, r.PeakMemoryBytes, r.ForkRefused = usage.CPU, a.peak(usage), usage.ForkRefused
	if r.PeakMemoryBytes == 0 {
		r.PeakMemoryBytes = a.exit.PeakResidentKiB << 10
	}
	r.DiskFull = r.Status != 0 && a.cell.scratch.full()
	return r, nil
}
