package sandbox

import (
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// interruptions are the signals that the processes which a call started are sent in turn, each with
// the time that the call then has to be answered. Earlier calls' processes are left alone.
var interruptions = []struct {
	signal   unix.Signal
	patience time.Duration
}{{unix.SIGINT, time.Second}, {unix.SIGKILL, 3 * time.Second}}

// interrupt ends a call, and with it the processes that it started.
func (r *Resident) interrupt(a *attempt) error {
	a.spill()
	for _, step := range interruptions {
		if r.calls == 0 { // It has not started, so there is nothing to save.
			break
		}
		if err := r.signal(step.signal, unix.SIGINT); err != nil {
			return err
		}
		if a.awaitExit(step.patience) {
			return r.signal(unix.SIGKILL, 0)
		}
	}
	r.fate = Unyielding
	return nil
}

// signal sends one signal to the processes that the current call started, and another to the job's
// first thread, where Python handles it. Frozen, none can fork or give up its number meanwhile.
func (r *Resident) signal(toNew, toFirst unix.Signal) error {
	if err := r.freeze(); err != nil {
		return err
	}
	pids, err := r.cell.group.Members()
	for _, pid := range pids {
		// These fail only for a process that was already exiting.
		if pid == r.pid {
			_ = unix.Tgkill(pid, pid, toFirst)
		} else if !slices.Contains(r.elders, pid) {
			_ = unix.Kill(pid, toNew)
		}
	}
	return errors.Join(err, r.cell.group.Thaw())
}

// spill has output past the limit read and dropped from now on.
func (a *attempt) spill() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.printout.spilling = true
}
