package worker

import (
	"context"
	"fmt"
	"time"
)

// A sandbox that breaks while idle is found out within this long, at the cost of no job's attempt.
const idleProbeInterval = 2 * time.Second

// probe tells a broken sandbox from one job's bad luck. A broken one fails every attempt at once,
// and would use up those of the whole queue, so nothing starts until the answer is in.
func (w *Worker) probe(tenant string) {
	if w.config.Probe == nil {
		return
	}
	w.mu.Lock()
	w.probes++
	w.mu.Unlock()

	err := w.config.Probe(tenant)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.probes--
	w.heedProbe(err)
}

func (w *Worker) heedProbe(err error) {
	if err == nil || w.broken != nil {
		return
	}
	w.broken = fmt.Errorf(`the sandbox is broken, so the worker left the fleet; restart it, and run "sandq doctor" if it fails again: %w`, err)
	w.config.Logger.Error("the sandbox failed a probe job; handing back what has not started", "error", err)
	w.drain()
}

// probeWhileIdle holds up no job, since there is no reason yet to doubt the sandbox.
func (w *Worker) probeWhileIdle(ctx context.Context) {
	for w.config.Probe != nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(idleProbeInterval):
		}
		w.mu.Lock()
		idle := len(w.ledger.held) == len(w.sessions) && !w.draining()
		w.mu.Unlock()
		if idle {
			err := w.config.Probe("")
			w.mu.Lock()
			w.heedProbe(err)
			w.mu.Unlock()
		}
	}
}

// Err says why the worker took itself out of the fleet, if it did.
func (w *Worker) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.broken
}
