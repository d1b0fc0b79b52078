package worker

import (
	"context"
	"time"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const (
	// Even with its grace spent, a worker waits this long for its last reports to be committed.
	farewellTime = 2 * time.Second
	// It asks often, because only the scheduler's answer stands between it and its exit.
	farewellInterval = 20 * time.Millisecond
)

// Stop drains the worker. It hands back what has not started, lets the rest finish until grace
// ends, kills what is left, and returns once the scheduler has recorded all that or time is up.
func (w *Worker) Stop(grace context.Context) {
	w.mu.Lock()
	w.phase = fleetv1.Phase_DRAINING
	w.handBack(whyDraining, func(*attempt) bool { return true })
	w.flush(true)
	w.mu.Unlock()
	w.beat()

	spare := context.AfterFunc(grace, w.killRunning)
	w.running.Wait()
	spare()
	w.awaitRelease(grace)

	w.disconnect()
	w.beating.Wait()
	w.mu.Lock()
	w.phase = fleetv1.Phase_GONE
	w.mu.Unlock()
	w.beat()
}

func (w *Worker) draining() bool { return w.phase != fleetv1.Phase_PHASE_UNSPECIFIED }

func (w *Worker) killRunning() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.ledger.held {
		if a.stop != nil {
			a.stop(errStopping)
		}
	}
}

func (w *Worker) awaitRelease(grace context.Context) {
	for start := time.Now(); grace.Err() == nil || time.Since(start) < farewellTime; {
		w.beat()
		select {
		case <-w.released:
			return
		case <-time.After(farewellInterval):
		}
	}
	w.config.Logger.Warn("no scheduler confirmed the drain; jobs whose results it lacks will count as lost attempts")
}
