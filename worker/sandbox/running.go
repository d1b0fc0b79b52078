package sandbox

import (
	"context"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/inside"
)

// attendAfter is how long a job runs before it is given to Job.Attend. Most never are.
const attendAfter = 200 * time.Millisecond

// Running is a job under way, as other goroutines may handle it. Once the job is over, all but
// Output do nothing.
type Running struct {
	attempt *attempt
	over    context.Context
	end     context.CancelFunc
	// inUse is held to read while the cell is in use through here.
	inUse sync.RWMutex
}

// Over ends when the job has exited, or is about to be stopped.
func (r *Running) Over() context.Context { return r.over }

func (r *Running) use(f func(*cell) error) error {
	r.inUse.RLock()
	defer r.inUse.RUnlock()
	if err := r.over.Err(); err != nil {
		return err
	}
	return f(r.attempt.cell)
}

// close returns once the job is thawed, and its cell is the attempt's alone.
func (r *Running) close() {
	r.end()
	r.inUse.Lock()
	defer r.inUse.Unlock()
}

// Output copies at most limit bytes of standard output, or else of standard error, from offset on.
// They start later if some were dropped.
func (r *Running) Output(stderr bool, offset, limit int64) (start int64, data []byte) {
	a := r.attempt
	a.mu.Lock()
	defer a.mu.Unlock()
	if stderr {
		return a.printout.stderr.since(offset, limit)
	}
	return a.printout.stdout.since(offset, limit)
}

// Progress is what a job has used so far.
type Progress struct {
	Wall, CPU                               time.Duration
	MemoryBytes, PeakMemoryBytes, DiskBytes int64
}

// Progress measures the job.
func (r *Running) Progress() (p Progress, err error) {
	err = r.use(func(c *cell) error {
		usage, err := c.group.Usage()
		if err != nil {
			return err
		}
		p = Progress{Wall: r.attempt.elapsed(time.Now()), CPU: usage.CPU, DiskBytes: c.scratch.used()}
		p.MemoryBytes, err = c.group.Memory()
		p.PeakMemoryBytes = max(r.attempt.peak(usage), p.MemoryBytes)
		return err
	})
	return p, err
}

// Signal sends a signal to every process of the job.
func (r *Running) Signal(signal unix.Signal) error {
	return r.use(func(c *cell) error {
		r.attempt.mu.Lock()
		defer r.attempt.mu.Unlock()
		return c.order(inside.Order{Do: inside.Signal, Signal: signal})
	})
}

// Terminate sends SIGTERM, and has the job stopped unless all its processes are gone within grace.
// Whatever it then does, its ending is Terminated.
func (r *Running) Terminate(grace time.Duration) error {
	return r.use(func(c *cell) error {
		a := r.attempt
		elapsed := a.elapsed(time.Now())
		a.mu.Lock()
		defer a.mu.Unlock()
		a.graceEnds = elapsed + grace
		return c.order(inside.Order{Do: inside.Signal, Signal: unix.SIGTERM})
	})
}

// Frozen calls read with the job's Kept folders while none of its processes can run. That time is
// not counted against the job. read has to return soon after Over ends. Calls do not overlap.
func (r *Running) Frozen(read func([]*os.Root) error) error {
	return r.use(func(c *cell) error {
		if err := c.sandbox.warden.insure(c.group); err != nil {
			return err
		}
		a := r.attempt
		a.mu.Lock()
		a.frozenAt = time.Now()
		a.mu.Unlock()
		defer func() {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.frozenFor, a.frozenAt = a.frozenFor+time.Since(a.frozenAt), time.Time{}
		}()
		return c.group.Frozen(r.over, func() error { return c.scratch.withKept(read) })
	})
}
