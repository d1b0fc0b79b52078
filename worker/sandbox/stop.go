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
	// A job has this much processor time to answer each of its last calls, and must find it within
	// lastCallPatience. By the clock alone, load or its own throttling would cost it its output.
	lastCallGrace    = 50 * time.Millisecond
	lastCallPatience = 500 * time.Millisecond
	// exitPatience is how long a killed job may take to be gone.
	exitPatience = 30 * time.Second
)

// linger leaves the rest of a job's grace to the processes that outlive its first, as a program
// does the shell that started it.
func (a *attempt) linger(ctx context.Context) {
	for a.ended && ctx.Err() == nil {
		usage, err := a.cell.group.Usage()
		if _, spent := a.grace(); spent || err != nil || usage.Processes == 0 {
			return
		}
		a.drain()
		time.Sleep(checkInterval / 5)
	}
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
	defer a.drain() // Those that have gone by themselves may have written since the first did.
	usage, err := a.cell.group.Usage()
	// A job is also killed when its cell's init dies. Init's answer shows that it was not that.
	if err != nil || usage.Processes == 0 && a.exit.Status.Signal() != unix.SIGKILL {
		return usage, err
	}
	if err := a.cell.order(inside.Order{Do: inside.Sweep}); err != nil {
		return usage, err
	}
	return a.cell.group.Usage()
}
