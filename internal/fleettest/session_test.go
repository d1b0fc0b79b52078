//go:build linux

package fleettest

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker"
)

func (f *fleet) accept(id uuid.UUID, spec *fleetv1.Spec) *store.Submission {
	spec.Language, spec.Limits = "python", &sandqv1.Limits{Cpus: 1, MemoryMb: f.memoryMB}
	job := &store.Submission{ID: id, By: submitter, Language: "python", Spec: spec, MaxAttempts: 1}
	require.NoError(f.t, f.store.Accept(f.t.Context(), []*store.Submission{job}))
	return job
}

// open returns a session once it runs.
func (f *fleet) open() uuid.UUID {
	id := f.accept(store.NewID(), &fleetv1.Spec{Hosting: &fleetv1.Hosting{}}).ID
	f.await("the session starts", func() bool { return f.started(id) > 0 })
	return id
}

func callOf(session uuid.UUID, code string) *fleetv1.Spec {
	return &fleetv1.Spec{SessionId: session[:], Code: fleetv1.Inline([]byte(code))}
}

func (f *fleet) call(session uuid.UUID, code string) uuid.UUID {
	return f.accept(store.NewID(), callOf(session, code)).ID
}

func (f *fleet) blockingCall(session uuid.UUID) uuid.UUID {
	id := f.call(session, blocks)
	f.await("the call starts", func() bool { return f.started(id) > 0 })
	return id
}

func (f *fleet) requireGone(call uuid.UUID, state sandqv1.State, why string) {
	f.t.Helper()
	f.awaitEnd(call)
	e, err := f.store.Execution(f.t.Context(), submitter.Own(), call)
	require.NoError(f.t, err)
	require.Equal(f.t, state, e.Outcome.GetState())
	require.True(f.t, e.Outcome.GetSessionEnded())
	require.Contains(f.t, e.Outcome.GetMessage(), why)
}

func TestCallsRunInTheOrderOfTheirCommitsWhateverTheirIdsAndNoticesSay(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startScheduler(f.bus, f.database)
	f.startWorker(f.bus, "w", 4)
	session := f.open()
	f.startWorker(f.bus, "idle", 4)

	// As from gateways whose clocks disagree. Only the last is announced.
	ids := []uuid.UUID{store.NewID(), store.NewID(), store.NewID(), store.NewID()}
	slices.Reverse(ids)
	var last *store.Submission
	for _, id := range ids {
		last = f.accept(id, callOf(session, "quick"))
	}
	f.bus.Submitted(&fleetv1.Submitted{Tenant: tenant, Job: last.Need().Notice(last.ID, 1)})
	for _, id := range ids {
		f.requireStory(id, undisturbed)
	}
	require.Equal(t, ids, f.order[1:])
}

func TestASessionAndItsCallsOutliveNATSAndTheSchedulersTerm(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startScheduler(f.bus, f.database)
	f.startWorker(f.bus, "w", 1)
	session := f.open()
	running, waiting := f.blockingCall(session), f.call(session, "waiting")

	port := f.nats.Port()
	f.nats.Close()
	f.query(`UPDATE lease SET epoch = epoch + 1, expire_time = '-infinity' RETURNING holder`)
	f.startNATS(port)
	f.awaitEnd(f.submit(1, "proves a new term")...)
	require.Zero(t, f.started(waiting))
	f.letGo()
	f.requireStory(running, undisturbed)
	f.requireStory(waiting, undisturbed)
	require.Equal(t, "accepted, assigned 1 w", f.story(session))
}

func TestCallsAreToldThatTheirWorkerDiedAndRunNowhereElse(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.patience.Silence = shortSilence
	f.startScheduler(f.bus, f.database)
	l, b := f.natsLink()
	f.startWorker(b, "w", 1)
	session := f.open()
	running, waiting := f.blockingCall(session), f.call(session, "waiting")
	f.startWorker(f.bus, "other", 1)

	l.Cut()
	f.requireGone(running, sandqv1.State_LOST, "the worker fell silent")
	f.requireGone(waiting, sandqv1.State_REJECTED, "the worker fell silent")
	l.Mend()
	f.requireGone(f.call(session, "later"), sandqv1.State_REJECTED, "the worker fell silent")
	require.Equal(t, []uuid.UUID{session, running}, f.order)
}

func TestADrainWaitsForARunningCallButForNoSession(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startScheduler(f.bus, f.database)
	stop := f.startWorker(f.bus, "w", 1)
	idle, busy := f.open(), f.open()
	running, waiting := f.blockingCall(busy), f.call(busy, "waiting")

	spent, cancel := context.WithCancel(t.Context())
	cancel()
	var stopping sync.WaitGroup
	stopping.Go(func() { stop(spent) })
	f.requireStory(idle, "accepted, assigned 1 w, finished 1 w CANCELLED")
	require.Equal(t, "accepted, assigned 1 w", f.story(busy))
	f.letGo()
	stopping.Wait()
	require.Equal(t, undisturbed, f.story(running))
	f.requireGone(waiting, sandqv1.State_REJECTED, "its worker was shut down")
}

func TestASessionWhoseCallWaitsForAProcessorIsNotIdle(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startScheduler(f.bus, f.database)
	var touched sync.Map
	f.startWorkerWith(worker.Config{Bus: f.bus, Execute: f.execute, Touch: func(id string) { touched.Store(id, true) }}, "w", 1)
	called, idle := f.open(), f.open()
	f.block(1)
	f.block(1) // In the spare slot. Neither session has taken a slot.
	call := f.call(called, "quick")
	f.await("the session is kept awake", func() bool { _, ok := touched.Load(string(called[:])); return ok })
	_, ok := touched.Load(string(idle[:]))
	require.False(t, ok)
	f.letGo()
	f.requireStory(call, undisturbed)
}
