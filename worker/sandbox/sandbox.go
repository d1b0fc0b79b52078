// Package sandbox owns the confinement of jobs: cells to run them in, fork servers to start them
// from, and the limits that they run under. It knows nothing of languages or of the fleet.
//
// A program's failure is a Result. An error is the sandbox's own.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/mask"
	"github.com/sandq-dev/sandq/worker/sandbox/cgroup"
	"github.com/sandq-dev/sandq/worker/sandbox/inside"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
)

// A Command is a program's arguments and environment.
type Command = inside.Command

// A Job is one program to run.
type Job struct {
	// Tenant names who shares cells: a cell only ever runs one tenant's jobs.
	Tenant string
	// Root is compared by address. Jobs that give the same one can use the same cells.
	Root *rootfs.Root
	// Forker, if set, starts the job warm, and Command is then added to its servers' own.
	Forker  *Forker
	Command Command
	Stdin   Content
	Files   []File
	Limits  Limits
	// Disk, if set, is a folder of the host's in which the job's folders lie, instead of in memory.
	Disk string
	// Kept are more folders, whose content is the caller's business.
	Kept Kept
	// LastCalls are signals sent, a moment apart, before the job is killed for time or cancelled.
	LastCalls []unix.Signal
	// Serve, if set, answers the job at ProxyAddress.
	Serve Server
	// Mask, if set, is applied to its output as that is read, before any is dropped or given out.
	Mask *mask.Masker
	// Collect, if set, is given the job's folder once all its processes are gone.
	Collect func(*Folder) error
	// Attend, if set, is given a job that has run for a while. It returns at once.
	Attend func(*Running)
	// Host, if set, makes the job a Resident, and is given it once it is ready. The job ends when
	// Host returns. It has no Stdin, is not attended, and its limits of time are Host's to keep.
	Host func(*Resident)
}

// Kept are folders that are filled before a job starts, and read when it has ended. The callbacks
// get them in order, and no link in one leads out of it.
type Kept struct {
	Folders rootfs.Scratch
	// Room is added to the job's for what Fill writes.
	Room          int64
	Fill, Collect func([]*os.Root) error
}

// Content is bytes of a known length, which Write produces when asked.
type Content struct {
	Size  int64
	Write func(io.Writer) error
}

// Bytes is Content that is in memory.
func Bytes(data []byte) Content {
	return Content{Size: int64(len(data)), Write: func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}}
}

// A File is put in the job's folder before it starts.
type File struct {
	Path       string
	Executable bool
	Content
}

// Limits are what a job may use. None may be zero.
type Limits struct {
	cgroup.Limits
	Wall, CPU              time.Duration
	DiskBytes, OutputBytes int64
	// EndlessOutput drops the middle of the output past its limit, instead of stopping the job.
	EndlessOutput bool
}

// An Ending is why a job stopped.
type Ending int

// The job's process ended by itself, or was stopped for one of these reasons.
const (
	Exited Ending = iota
	Cancelled
	WallExceeded
	CPUExceeded
	MemoryExceeded
	OutputExceeded
	Terminated
)

// A Result is how a job ended.
type Result struct {
	Ending Ending
	// Status is that of the job's first process. One that was stopped counts as killed.
	Status          unix.WaitStatus
	Stdout, Stderr  Output
	Started         time.Time
	Wall, CPU       time.Duration
	PeakMemoryBytes int64
	// ForkRefused and DiskFull tell of the limits that refuse a job without stopping it.
	ForkRefused, DiskFull bool
}

// CutShort tells that the job's output may end in the middle of what it was writing.
func (r *Result) CutShort() bool { return r.Ending != Exited || r.Status.Signaled() }

// A Sandbox runs jobs, any number at once.
type Sandbox struct {
	cpus    int
	cgroups *cgroup.Tree
	warden  *warden
	cells   *pool
	forkers []*Forker
	// adding guards forkers until Close.
	adding sync.Mutex
	// built counts the cells ever made.
	built atomic.Int64
	// busy adds up the CPUs of the jobs that are running.
	busy      atomic.Int64
	residents atomic.Int64
}

// New sets up a sandbox for about as many jobs at once as it is given CPUs. If the machine
// lacks something, the error says how to mend that.
func New(cpus int) (*Sandbox, error) {
	if err := checkFeatures(); err != nil {
		return nil, err
	}
	cgroups, err := openCgroups()
	if err != nil {
		return nil, err
	}
	w, err := openNamespaces()
	if err != nil {
		return nil, errors.Join(err, cgroups.Close())
	}
	s := &Sandbox{cpus: cpus, cgroups: cgroups, warden: w}
	s.cells = &pool{sandbox: s, maxIdle: 2*cpus + 12}
	if err := cgroups.AdoptHelper(w.process.Process.Pid); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// ErrNotStarted marks a fault of the sandbox's from before any of the job's code could run.
var ErrNotStarted = errors.New("the job was not started")

// Run runs a job to its end. Cancelling ctx stops the job, and is not an error.
func (s *Sandbox) Run(ctx context.Context, job *Job) (*Result, error) {
	if job.Host != nil {
		defer s.residents.Add(-1)
		if s.residents.Add(1) > maxResidents {
			return nil, fmt.Errorf("%w: this worker holds its most of %d sessions", ErrNotStarted, maxResidents)
		}
	}
	for quiet := s.cells.quiet(); ; {
		c, reused, err := s.cells.take(job)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNotStarted, err)
		}
		result, err := c.run(ctx, job)
		s.cells.give(c, err == nil && job.Disk == "", quiet)
		// A cell may have broken while it was idle.
		if !reused || !errors.Is(err, ErrNotStarted) {
			return result, err
		}
	}
}

// Close ends every process of the sandbox and removes its cgroups. No Run is under way.
func (s *Sandbox) Close() error {
	s.cells.close()
	s.warden.close()
	for _, f := range s.forkers {
		f.close()
	}
	return s.cgroups.Close()
}
