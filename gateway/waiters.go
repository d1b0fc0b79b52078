package gateway

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// waiters wakes the calls that wait on executions and batches: at once when a notice comes, and
// otherwise when poll finds that one was missed.
type waiters struct {
	store               *store.Store
	executions, batches watchers
	// openings are sessions that wait for a worker. Whoever waits there also has a timeout.
	openings  watchers
	dismissed chan struct{}
	// progress is what the last poll saw of each watched batch.
	progress map[uuid.UUID]*sandqv1.Batch
}

func newWaiters(db *store.Store) *waiters {
	return &waiters{store: db, dismissed: make(chan struct{})}
}

// A wake carries an execution's ending, or nil for "look in Postgres".
type wake = chan *fleetv1.FinishedExecution

func nudge(woken wake, ending *fleetv1.FinishedExecution) {
	select {
	case woken <- ending:
	default: // It has a wake that it has not yet taken.
	}
}

// await waits for a wake. about says what to come back for, should the gateway shut down.
func (w *waiters) await(ctx context.Context, woken wake, about uuid.UUID) (*fleetv1.FinishedExecution, error) {
	select {
	case ending := <-woken:
		return ending, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-w.dismissed:
		return nil, status.Errorf(codes.Unavailable, "the gateway is shutting down; %s goes on, so ask for it again", about)
	}
}

func (w *waiters) dismiss() { close(w.dismissed) }

func (w *waiters) notify(notice *fleetv1.Finished) {
	for _, ending := range notice.GetExecutions() {
		if id, err := uuid.FromBytes(ending.GetExecutionId()); err == nil {
			w.executions.wake(id, ending)
		}
	}
	for _, raw := range notice.GetBatchIds() {
		if id, err := uuid.FromBytes(raw); err == nil {
			w.batches.wake(id, nil)
		}
	}
	for _, raw := range notice.GetOpenedSessions() {
		if id, err := uuid.FromBytes(raw); err == nil {
			w.openings.wake(id, nil)
		}
	}
}

// poll asks Postgres about everything that is waited for, in two queries however much that is.
func (w *waiters) poll(ctx context.Context) error {
	if ids := w.executions.ids(); len(ids) > 0 {
		ended, err := w.store.Ended(ctx, ids)
		if err != nil {
			return err
		}
		for _, id := range ended {
			w.executions.wake(id, nil)
		}
	}
	progress := map[uuid.UUID]*sandqv1.Batch{}
	if ids := w.batches.ids(); len(ids) > 0 {
		batches, err := w.store.Batches(ctx, ids)
		if err != nil {
			return err
		}
		for _, batch := range batches {
			id := uuid.MustParse(batch.GetId())
			if progress[id] = batch; !proto.Equal(batch, w.progress[id]) {
				w.batches.wake(id, nil)
			}
		}
	}
	w.progress = progress
	return nil
}

// watchers knows who waits on which id.
type watchers struct {
	mu   sync.Mutex
	byID map[uuid.UUID]map[wake]struct{}
}

// watch is called before looking at Postgres, so that nothing falls between the look and the wait.
func (w *watchers) watch(id uuid.UUID) (woken wake, stop func()) {
	woken = make(wake, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.byID == nil {
		w.byID = map[uuid.UUID]map[wake]struct{}{}
	}
	if w.byID[id] == nil {
		w.byID[id] = map[wake]struct{}{}
	}
	w.byID[id][woken] = struct{}{}
	return woken, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.byID[id], woken); len(w.byID[id]) == 0 {
			delete(w.byID, id)
		}
	}
}

func (w *watchers) wake(id uuid.UUID, ending *fleetv1.FinishedExecution) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for woken := range w.byID[id] {
		nudge(woken, ending)
	}
}

func (w *watchers) ids() []uuid.UUID {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.byID))
}
