package worker

import (
	"context"
	"log/slog"
	"time"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const (
	// Even with its grace spent, a worker waits this long for its last reports to be committed.
	farewellTime = 2 * time.Second
	// It asks often at first, because only the scheduler's answer stands between it and its exit.
	farewellInterval = 20 * time.Millisecond
)

// Leaving is closed once the worker takes no more jobs: because the scheduler said so, its sandbox
// broke, or Stop was called. Its owner then has to call Stop.
func (w *Worker) Leaving() <-chan struct{} { return w.leaving }

// Stop drains the worker. It hands back what has not started, and lets the rest finish, but ends
// each session as soon as it runs no call. When grace
// ends it stops the jobs that can run again elsewhere. For those that are being saved, for the
// others, and for the commit of the others' results, it waits until Abort.
func (w *Worker) Stop(grace context.Context) {
	w.mu.Lock()
	w.drain()
	w.mu.Unlock()
	w.beat()

	grace, cancel := context.WithCancel(grace)
	defer cancel()
	spareRepeatable := context.AfterFunc(grace, w.interrupt)
	defer context.AfterFunc(w.aborted, func() {
		cancel()
		w.interrupt()
	})()
	w.running.Wait()
	spareRepeatable()
	w.awaitRelease(grace)

	w.disconnect()
	w.beating.Wait()
	w.mu.Lock()
	w.phase = fleetv1.Phase_GONE
	w.mu.Unlock()
	w.beat()
}

// Abort makes Stop wait for nothing. A job that may run only once then ends LOST.
func (w *Worker) Abort() { w.abort() }

func (w *Worker) drain() {
	if w.draining() {
		return
	}
	w.phase = fleetv1.Phase_DRAINING
	w.handBack(whyDraining, func(*attempt) bool { return true })
	w.flush(true)
	for _, session := range w.sessions {
		w.endIfDrained(session)
	}
	if w.config.Suspend != nil {
		w.config.Suspend()
	}
	close(w.leaving)
}

func (w *Worker) draining() bool { return w.phase != fleetv1.Phase_PHASE_UNSPECIFIED }

func (w *Worker) waitsFor(a *attempt) bool { return a.assignment.GetOnce() && w.aborted.Err() == nil }

// interrupt stops the running jobs that the worker does not have to wait for.
func (w *Worker) interrupt() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.ledger.held {
		switch {
		case a.stop == nil || a.report != nil:
		case a.hosts() && w.waitsFor(a): // It ends with its call.
		case w.waitsFor(a):
			w.note(slog.LevelWarn, "waiting for a job that cannot be repeated; a second signal stops it", a)
		case a.spec.GetSaving() != nil && w.config.Suspend != nil && w.aborted.Err() == nil:
			w.note(slog.LevelInfo, "waiting for a job to be saved; a second signal stops it", a)
		default:
			a.stop(errStopping)
		}
	}
}

func (w *Worker) awaitRelease(grace context.Context) {
	for start := time.Now(); grace.Err() == nil || time.Since(start) < farewellTime || w.holdsAnOnlyAttempt(); {
		if time.Since(start) < farewellTime {
			w.beat()
		}
		select {
		case <-w.released:
			return
		case <-time.After(farewellInterval):
		}
	}
	w.config.Logger.Warn("no scheduler confirmed the drain; jobs whose results it lacks will count as lost attempts")
}

func (w *Worker) holdsAnOnlyAttempt() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.ledger.held {
		if w.waitsFor(a) {
			return true
		}
	}
	return false
}
