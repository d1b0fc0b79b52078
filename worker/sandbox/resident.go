package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/mask"
	"github.com/sandq-dev/sandq/worker/sandbox/cgroup"
	"github.com/sandq-dev/sandq/worker/sandbox/inside"
)

const (
	// maxResidents leaves other jobs half of the cells that there can be.
	maxResidents = idRange / 2
	// readyPatience is how long a resident job may take to start, and partingPatience to end.
	readyPatience, partingPatience = 30 * time.Second, 2 * time.Second
	// freezePatience is how long its processes may take to stand still.
	freezePatience = 10 * time.Second
)

// A Resident is a job that answers calls, one at a time, and is frozen in between.
//
// Its standard input is its channel, a socket that keeps messages apart. For each call it is sent
// "NUMBER KIND" with three files: the code, the call's standard input, and an empty one for its
// answer. When the call is done it sends "NUMBER WAIT_STATUS". Starting counts as call 0, for which
// it is sent nothing. When the channel closes it exits.
//
// It is trusted in none of this. One that sends anything else, or too late, is killed.
type Resident struct {
	cell  *cell
	job   *Job
	calls int
	// pid is that of its first process, and elders those of the others from before the current call.
	pid    int
	elders []int
	// touched is the last time that any file in its folder is known to have changed.
	touched int64
	// These go on from call to call, since a process that buffers its output can divide a secret between two.
	stdoutMask, stderrMask mask.Stream

	fate Fate
	// last is the result of its last call, and total adds up those of all.
	last, total Result
	// fault is a failure of the sandbox's, after which it takes no more calls.
	fault error
}

// A Fate is what has become of a Resident.
type Fate int

// All but one that is Alive have lost their processes, or are about to.
const (
	Alive Fate = iota
	// Died is for one whose first process ended by itself, or was killed for memory.
	Died
	// Unyielding is for one that did not answer when it was interrupted.
	Unyielding
	// Garbled is for one that misused its channel.
	Garbled
	// Broken is for one that the sandbox failed. Its Run will tell how.
	Broken
)

// Fate tells whether it can take another call, and how its last ended.
func (r *Resident) Fate() (Fate, *Result) { return r.fate, &r.last }

// Used is its processor time so far.
func (r *Resident) Used() time.Duration { return r.total.CPU }

// reside runs a resident job. Unless it was Alive to the end, its Result is that of its last call,
// with the figures of its whole life.
func reside(ctx context.Context, c *cell, job *Job) (*Result, error) {
	if err := c.sandbox.warden.insure(c.group); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	r, started := &Resident{cell: c, job: job}, time.Now()
	opening := r.attempt(&Call{Wall: readyPatience, CPU: readyPatience, OutputBytes: job.Limits.OutputBytes})
	opening.begin(r.listen)
	err := c.start(job.Command)
	if err == nil {
		_, err = r.see(ctx, opening)
	}
	if opening.finish(); err == nil && r.fate == Alive {
		err = r.host()
	}
	if err := errors.Join(err, c.group.Thaw()); err != nil {
		return nil, err
	}
	result := &r.last
	if r.fate == Alive {
		if result, err = r.part(); err != nil {
			return nil, err
		}
	}
	result.Started, result.Wall, result.CPU, result.PeakMemoryBytes = started, time.Since(started), r.total.CPU, r.total.PeakMemoryBytes
	return result, nil
}

func (r *Resident) host() error {
	pids, err := r.cell.group.Members()
	if err != nil || len(pids) == 0 {
		return errors.Join(errors.New("the interpreter is not in its cgroup"), err)
	}
	r.pid = slices.Min(pids)
	r.job.Host(r)
	return r.fault
}

// part ends one that is Alive. If any of its folders outlast it, it has a moment to close its files.
func (r *Resident) part() (*Result, error) {
	a := r.attempt(&Call{OutputBytes: r.job.Limits.OutputBytes})
	a.begin(r.cell.seat.exit)
	defer a.finish()
	if len(r.cell.kept) > 0 && unix.Shutdown(r.cell.seat.channel, unix.SHUT_WR) == nil {
		a.awaitExit(partingPatience)
	}
	_, err := r.kill(a, OutputExceeded) // Nobody is left to read its output.
	return &Result{Ending: Cancelled}, err
}

// kill ends all its processes, and leaves a with the exit of the first.
func (r *Resident) kill(a *attempt, why Ending) (usage cgroup.Usage, err error) {
	if err := r.cell.group.Thaw(); err != nil {
		return usage, err
	}
	if exited := r.fate == Died || r.fate == Alive && a.ended; !exited {
		a.listen, a.ended = r.cell.seat.exit, false
		err = a.stop(why)
	}
	if err := errors.Join(err, a.fault); err != nil {
		return usage, err
	}
	return a.sweep()
}

// listen tells whether the current call has ended: by its answer, or by the job's own end.
func (r *Resident) listen() (exit inside.Exit, ended bool, err error) {
	var message [64]byte
	if size, _, _ := unix.Recvfrom(r.cell.seat.channel, message[:], unix.MSG_DONTWAIT); size > 0 {
		var number int
		var status uint16
		if _, err := fmt.Sscanf(string(message[:size]), "%d %d", &number, &status); err != nil || number != r.calls {
			r.fate = Garbled
			return inside.Exit{Status: unix.WaitStatus(unix.SIGKILL)}, true, nil //nolint:nilerr // It is the job's own doing.
		}
		if exit.Status = unix.WaitStatus(status); !exit.Status.Exited() && !exit.Status.Signaled() {
			r.fate = Garbled
		}
		return exit, true, nil
	}
	if exit, ended, err = r.cell.seat.exit(); ended {
		r.fate = Died
	}
	return exit, ended, err
}

func (r *Resident) freeze() error {
	ctx, cancel := context.WithTimeout(context.Background(), freezePatience)
	defer cancel()
	if err := r.cell.group.Freeze(ctx); err != nil {
		return fmt.Errorf("freezing a session: %w", err)
	}
	return nil
}
