package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/cgroup"
	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

// A Call is one turn of a Resident. Its other limits are the job's.
type Call struct {
	// Kind is one word, which tells the job what Code is.
	Kind        string
	Code, Stdin Content
	// Files replace any of the same paths.
	Files       []File
	Wall, CPU   time.Duration
	OutputBytes int64
	// AnswerBytes is the most that is read of its answer.
	AnswerBytes int64
	// Collect is given the folder and the answer. What counts as written there is what this call
	// changed, or with AllFiles everything.
	AllFiles bool
	Collect  func(folder *Folder, answer []byte) error
	Attend   func(*Running)
}

// Call runs a call in a job that is Alive. Past a limit, or when ctx is cancelled, it is interrupted.
// An error leaves the job as it was, unless its Fate says otherwise.
func (r *Resident) Call(ctx context.Context, call *Call) (*Result, error) {
	code, codeErr := newInput(call.Code)
	defer takeBack(code)
	stdin, stdinErr := newInput(call.Stdin)
	defer takeBack(stdin)
	answer, answerErr := unix.MemfdCreate("answer", unix.MFD_CLOEXEC)
	defer takeBack(answer)
	if err := errors.Join(codeErr, stdinErr, answerErr); err != nil {
		return nil, err
	}
	if err := r.deliver(call.Files); err != nil {
		return nil, err
	}
	result, err := r.ask(ctx, call, code, stdin, answer)
	if err != nil {
		r.fate, r.fault = Broken, err
		return nil, err
	}
	if call.AllFiles {
		clear(r.cell.scratch.inputs)
	}
	return result, r.survey(func(folder *Folder) error { return call.Collect(folder, readStart(answer, call.AnswerBytes)) })
}

// newInput makes a file that cannot grow.
func newInput(content Content) (int, error) {
	file, err := unix.MemfdCreate("input", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err == nil {
		err = content.fill(file)
	}
	if err == nil {
		_, err = unix.FcntlInt(uintptr(file), unix.F_ADD_SEALS, unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	return file, err
}

// takeBack empties a call's file, or a job could keep each and so hold memory that is not charged to it.
func takeBack(file int) {
	_ = unix.Ftruncate(file, 0)
	link.CloseAll(file)
}

func (r *Resident) attempt(call *Call) *attempt {
	job := *r.job
	job.Attend, job.Limits.Wall, job.Limits.CPU, job.Limits.OutputBytes = call.Attend, call.Wall, call.CPU, call.OutputBytes
	return &attempt{cell: r.cell, job: &job}
}

func (r *Resident) ask(ctx context.Context, call *Call, files ...int) (_ *Result, err error) {
	group := r.cell.group
	if r.elders, err = group.Members(); err != nil {
		return nil, err
	}
	if err := group.Mark(); err != nil {
		return nil, err
	}
	r.calls++
	a := r.attempt(call)
	a.begin(r.listen)
	a.printout.stdout.mask, a.printout.stderr.mask = r.stdoutMask, r.stderrMask
	defer a.finish()
	// If the job has shut its channel or let it fill, it will not answer, and that is dealt with.
	_ = unix.Sendmsg(r.cell.seat.channel, fmt.Appendf(nil, "%d %s", r.calls, call.Kind), unix.UnixRights(files...), nil, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	if err := group.Thaw(); err != nil {
		return nil, err
	}
	return r.see(ctx, a)
}

// see follows a call until the job is frozen again, or has no process left.
func (r *Resident) see(ctx context.Context, a *attempt) (*Result, error) {
	ending, err := a.follow(ctx)
	wall := a.elapsed(time.Now())
	if a.running != nil {
		a.running.close()
	}
	if err == nil && !a.ended {
		err = r.interrupt(a)
	}
	if err := errors.Join(err, a.fault); err != nil {
		return nil, err
	}
	usage, err := r.settle(a, ending)
	if err != nil {
		return nil, err
	}
	result, err := a.conclude(ending, wall, usage)
	if err != nil {
		return nil, err
	}
	if r.fate == Alive || r.fate == Died {
		result.Status = a.exit.Status
	}
	r.last, r.stdoutMask, r.stderrMask = *result, result.Stdout.mask, result.Stderr.mask
	if r.calls > 0 { // That output is the call's, and would be held for as long as the job is idle.
		r.last.Stdout, r.last.Stderr = Output{}, Output{}
	}
	r.total.CPU, r.total.PeakMemoryBytes = r.total.CPU+result.CPU, max(r.total.PeakMemoryBytes, result.PeakMemoryBytes)
	return result, nil
}

func (r *Resident) settle(a *attempt, ending Ending) (cgroup.Usage, error) {
	if r.fate != Alive {
		return r.kill(a, ending)
	}
	if err := r.freeze(); err != nil {
		return cgroup.Usage{}, err
	}
	// A call that is past its limit must leave nothing in the pipes for the next.
	a.spill()
	a.drain()
	a.samplePeak()
	return r.cell.group.Usage()
}
