package worker

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	// A cancel whose own directive is lost still arrives within a second.
	heartbeatInterval = 500 * time.Millisecond
	// A report still open after this long is taken for lost.
	resendAfter = time.Second
	// An attempt that has waited this long is behind a long job, and may start sooner elsewhere.
	handBackAfter = time.Second
	// After this long without a directive, the scheduler may have given the worker up.
	outOfTouchAfter = 3 * time.Second

	whyWaited   = "it waited too long behind other jobs"
	whyDraining = "the worker is draining"
)

func (w *Worker) keepBeating(ctx context.Context) {
	ticker := time.NewTicker(heartbeatInterval)
	defer ticker.Stop()
	for {
		w.beat()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case runtime := <-w.config.Late:
			w.addToOffer(ctx, runtime)
		}
	}
}

func (w *Worker) addToOffer(ctx context.Context, runtime *sandqv1.Runtime) {
	if err := w.config.Bus.OnDescribe(ctx, []*sandqv1.Runtime{runtime}); err != nil {
		w.config.Logger.Warn("a runtime's packages cannot be listed", "runtime", runtime.GetName(), "error", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.offer = proto.CloneOf(w.offer)
	w.offer.Runtimes = append(w.offer.Runtimes, fleetv1.Offered(runtime))
}

func (w *Worker) beat() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.config.Bus.Heartbeat(w.id, &fleetv1.Heartbeat{
		WorkerId: w.id[:],
		Offer:    w.offer,
		Phase:    w.phase,
		Held:     slices.Collect(maps.Keys(w.ledger.held)),
		Issued:   w.ledger.issued,
	})
}

// obey acts on a directive. Resending and handing back happen only here, because a directive shows
// that a scheduler is there to listen: through an outage the worker just runs what it has.
func (w *Worker) obey(directive *fleetv1.Directive) {
	now := time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	posted := len(w.outbox)

	for _, a := range w.ledger.settle(directive) {
		if a.stop != nil {
			a.stop(nil)
		}
		// If this result was never heard, it should at least be audited as stale.
		if !a.reported.IsZero() && now.Sub(w.directed) > outOfTouchAfter {
			w.outbox = append(w.outbox, a)
		}
	}
	w.slots.withdraw(func(a *attempt) bool { return w.ledger.held[a.assignment.GetNumber()] == nil })
	w.directed = now

	w.cancel(directive.GetCancel(), now)
	w.keepAwake(directive.GetCalled())
	if directive.GetDraining() {
		w.drain()
	}
	w.handBack(whyWaited, func(a *attempt) bool { return now.Sub(a.received) > handBackAfter })
	for _, a := range w.ledger.held {
		if !a.reported.IsZero() && now.Sub(a.reported) > resendAfter {
			w.outbox = append(w.outbox, a)
		}
	}
	if len(w.outbox) > posted {
		w.flush(true)
	}
	w.startWaiting()
	if directive.GetDraining() && len(directive.GetHold()) == 0 {
		w.release()
	}
}

func (w *Worker) cancel(numbers []uint64, now time.Time) {
	unstarted := map[*attempt]bool{}
	for _, number := range numbers {
		if a := w.ledger.held[number]; a != nil && a.stop != nil {
			a.stop(nil)
		} else {
			unstarted[a] = true
		}
	}
	for _, a := range w.slots.withdraw(func(a *attempt) bool { return unstarted[a] }) {
		w.post(a, outcomeReport(&fleetv1.Outcome{
			State:     sandqv1.State_CANCELLED,
			ExitCode:  -1,
			QueueTime: durationpb.New(a.assignment.GetWaited().AsDuration() + now.Sub(a.received)),
			Message:   "cancelled before it started",
		}))
	}
}

func (w *Worker) handBack(why string, matches func(*attempt) bool) {
	for _, a := range w.slots.withdraw(matches) {
		w.post(a, returnedReport(why))
	}
}
