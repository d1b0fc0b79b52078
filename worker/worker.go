// Package worker owns a worker's side of the fleet protocol: it pulls assignments, runs them as
// its processors and memory allow, and reports until the scheduler has committed the result. It
// never talks to Postgres, holds no service key, and stops an attempt only when told to.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/monitor"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// An Executor runs one attempt at once. When ctx ends it stops the job, and the outcome is
// CANCELLED. An error is a fault of the worker's, never a verdict on the program.
type Executor func(ctx context.Context, assignment *fleetv1.Assignment, spec *fleetv1.Spec) (*fleetv1.Outcome, error)

// ErrNotStarted marks an Executor's error from before any of the job's code could run.
var ErrNotStarted = errors.New("the sandbox could not start the job")

// Config is what a Worker is made of.
type Config struct {
	Bus     *bus.Bus
	Offer   *fleetv1.Offer
	Execute Executor
	// Runtimes are those of the Offer in full, for a gateway that asks.
	Runtimes []*sandqv1.Runtime
	// Late, if set, brings runtimes to add to the Offer.
	Late <-chan *sandqv1.Runtime
	// Probe, if set, runs a job that cannot fail, the way a tenant's would be run. An error means
	// that no job could run.
	Probe func(tenant string) error
	// Inquire, if set, tells how an attempt is going.
	Inquire func(*fleetv1.Inquiry) *sandqv1.Progress
	// Suspend, if set, is called when a drain begins. The Executor then saves and stops the jobs that
	// have a checkpoint and may run again, so the worker waits for those.
	Suspend func()
	// Touch, if set, is told the id of a session that is not idle, though no call has come.
	Touch  func(id string)
	Logger *slog.Logger
}

// A Worker is one incarnation of a worker, from Start to Stop.
type Worker struct {
	config Config
	id     uuid.UUID
	// disconnect ends the subscriptions and the heartbeat.
	disconnect context.CancelFunc
	beating    sync.WaitGroup
	running    sync.WaitGroup
	// released is closed once the scheduler, knowing of the drain, has nothing open here.
	released chan struct{}
	release  func()
	// leaving is closed once the drain has begun.
	leaving chan struct{}
	aborted context.Context
	abort   context.CancelFunc

	mu       sync.Mutex
	offer    *fleetv1.Offer
	phase    fleetv1.Phase
	ledger   ledger
	slots    slots
	sessions map[string]*attempt // that are running, by id
	outbox   []*attempt
	linger   *time.Timer
	directed time.Time // when the last directive came
	probes   int       // under way; nothing starts meanwhile
	broken   error
}

// Start joins the fleet. No scheduler need be up yet.
func Start(config Config) (*Worker, error) {
	if err := config.Offer.Check(); err != nil {
		return nil, err
	}
	ctx, disconnect := context.WithCancel(context.Background())
	w := &Worker{
		config:     config,
		id:         config.Bus.NewWorkerID(),
		disconnect: disconnect,
		released:   make(chan struct{}),
		leaving:    make(chan struct{}),
		offer:      config.Offer,
		ledger:     newLedger(),
		sessions:   map[string]*attempt{},
		slots:      slots{cpus: config.Offer.GetCpus(), memoryMB: config.Offer.GetMemoryMb(), diskMB: config.Offer.GetDiskMb()},
	}
	w.release = sync.OnceFunc(func() { close(w.released) })
	w.aborted, w.abort = context.WithCancel(context.Background())
	err := errors.Join(
		config.Bus.OnDescribe(ctx, config.Runtimes),
		config.Bus.OnDirective(ctx, w.id, w.obey),
		config.Bus.OnAssignments(ctx, w.id, w.receive))
	if err == nil && config.Inquire != nil {
		err = config.Bus.OnInquiry(ctx, w.id, config.Inquire)
	}
	if err == nil {
		err = config.Bus.OnRollCall(ctx, w.beat)
	}
	if err != nil {
		disconnect()
		return nil, err
	}
	context.AfterFunc(ctx, monitor.Require(w.ready))
	w.beating.Go(func() { w.keepBeating(ctx) })
	w.beating.Go(func() { w.probeWhileIdle(ctx) })
	return w, nil
}
