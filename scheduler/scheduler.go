// Package scheduler owns the way of a job from the queue to a worker, and of its result to the
// record. Any number run; the one that holds the lease leads. Package plan makes its decisions.
package scheduler

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
	"github.com/sandq-dev/sandq/scheduler/plan"
	"github.com/sandq-dev/sandq/scheduler/seal"
)

const (
	leaseDuration = 5 * time.Second
	retryInterval = 250 * time.Millisecond
	// A call to Postgres that takes longer has outlived the lease, and is abandoned.
	callTimeout = 2 * leaseDuration
)

// FleetPatience suits workers that are processes of their own, and come and go.
var FleetPatience = plan.Patience{Silence: 20 * time.Second, Muster: 20 * time.Second, Return: 10 * time.Minute}

// Config is what a scheduler is made of.
type Config struct {
	Store    *store.Store
	Bus      *bus.Bus
	Keys     *keyring.Keyring
	Logger   *slog.Logger
	Patience plan.Patience
	// ID is what it holds the lease as. One that starts with the ID of one that crashed takes over
	// at once, so no two that run together may share it.
	ID uuid.UUID
	// LastSeal is the sealer's MemoryFile.
	LastSeal string
}

// Run leads whenever it can, until ctx ends.
//
// Whatever goes wrong in a term has one remedy: forget everything, take a new epoch, and read the
// state back from Postgres. The workers run on meanwhile, and repeat what was not recorded.
func Run(ctx context.Context, config Config) {
	defer watch(config)()
	// The sealer needs neither the lease nor NATS, and what it remembers has to outlast a term.
	var sealing sync.WaitGroup
	defer sealing.Wait()
	// Or a panic would wait for the sealer for ever, and leave a process that looks well and does nothing.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sealing.Go(func() {
		seal.Run(ctx, seal.Config{Store: config.Store, Keys: config.Keys, Logger: config.Logger, MemoryFile: config.LastSeal})
	})
	var last string
	for {
		err := lead(ctx, config)
		switch {
		case ctx.Err() != nil:
			return
		case err.Error() == last:
		case errors.Is(err, store.ErrLeaseHeld):
			config.Logger.Info("standing by: another scheduler leads")
		default:
			config.Logger.Warn("not leading; trying again", "error", err)
		}
		last = err.Error()
		select {
		case <-ctx.Done():
			return
		case <-time.After(retryInterval):
		}
	}
}

// lead serves one term, and returns why it ended or never began.
func lead(ctx context.Context, config Config) error {
	// A scheduler that is cut off from the workers must leave the lease to one that is not.
	if err := config.Bus.Ping(ctx); err != nil {
		return errors.Join(errNoNATS, err)
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	lease, err := config.Store.AcquireLease(call, config.ID.String(), leaseDuration)
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = lease.Release(ctx) // It expires in any case.
	}()
	workers, held, err := lease.Fleet(call)
	if err != nil {
		return err
	}
	config.Logger.Info("leading", "epoch", lease.Epoch, "running", len(held))
	t := &term{
		Config: config,
		lease:  lease,
		plan:   plan.New(lease.Epoch, config.Patience, workers, held),
		events: make(chan event, eventBuffer),
	}
	return t.serve(ctx)
}
