//go:build linux

// Package devstack owns `sandq dev`: the whole of sandq in one process, with an embedded NATS
// server and a private Postgres cluster. The parts meet just as they do in a fleet.
package devstack

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/gateway"
	"github.com/sandq-dev/sandq/gateway/console"
	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/bus/embedded"
	"github.com/sandq-dev/sandq/internal/devfile"
	"github.com/sandq-dev/sandq/internal/devstack/postgres"
	"github.com/sandq-dev/sandq/internal/install"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	"github.com/sandq-dev/sandq/scheduler"
	"github.com/sandq-dev/sandq/scheduler/plan"
	"github.com/sandq-dev/sandq/worker"
)

const (
	// name is that of the tenant and of the worker.
	name        = "dev"
	keyringName = "keyring.json"
	// Jobs that outlast this at shutdown, and can be repeated, are run again after the next start.
	drainGrace = 2 * time.Second
)

// The one worker lives and dies with the scheduler. So no other is worth waiting for, and one that
// is silent belongs to an earlier run.
var patience = plan.Patience{Silence: 5 * time.Second}

// Config is what can be chosen about a Stack.
type Config struct {
	DataDir                string
	GRPCListen, HTTPListen string
	Share                  worker.Share
	Logger                 *slog.Logger
}

// A Stack is a running sandq.
type Stack struct {
	// Server is the way in.
	Server devfile.Server
	// Offer is what its worker runs jobs with.
	Offer *fleetv1.Offer

	config Config
	store  *store.Store
	worker *worker.Worker
	failed chan error
	// undo stops the parts, last started first.
	undo []func() error
}

// Start returns once jobs can be submitted. ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Stack, error) {
	s := &Stack{config: config, failed: make(chan error, 2)}
	if err := s.start(ctx); err != nil {
		if ctx.Err() != nil {
			err = errors.New("interrupted while starting") // Whichever step failed, that is why.
		}
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

// Failed delivers the error if the gateway stops serving by itself, or the sandbox breaks.
func (s *Stack) Failed() <-chan error { return s.failed }

// ConsoleLink makes an address that signs one browser in to the console.
func (s *Stack) ConsoleLink(ctx context.Context) (string, error) {
	path, err := console.Link(ctx, s.store, s.Server.APIKey)
	return s.Server.URL + path, err
}

// Abort makes Stop wait for no job.
func (s *Stack) Abort() { s.worker.Abort() }

// Stop drains the worker and stops everything.
func (s *Stack) Stop() (err error) {
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	s.undo = nil
	return err
}

func (s *Stack) onStop(undo func()) {
	s.undo = append(s.undo, func() error { undo(); return nil })
}

// start takes the steps that are quick to fail first.
func (s *Stack) start(ctx context.Context) error {
	lock, err := lockFolder(s.config.DataDir)
	if err != nil {
		return err
	}
	s.undo = append(s.undo, lock.Close)
	grpcListener, err := s.listen("--grpc-listen", s.config.GRPCListen)
	if err != nil {
		return err
	}
	httpListener, err := s.listen("--http-listen", s.config.HTTPListen)
	if err != nil {
		return err
	}
	s.Server.Address, s.Server.URL = reachAt(grpcListener), "http://"+reachAt(httpListener)

	sandboxes, err := worker.OpenSandboxes(s.config.Share, s.Server.Address, s.config.Logger)
	if err != nil {
		return err
	}
	s.undo = append(s.undo, sandboxes.Close)
	s.Offer = sandboxes.Offer(name)

	site, err := s.startDatabase(ctx)
	if err != nil {
		return err
	}
	// The first job may come before the scheduler has heard from the worker.
	if err := site.Store.OfferRuntimes(ctx, s.Offer); err != nil {
		return err
	}
	b, err := s.startBus()
	if err != nil {
		return err
	}
	s.background(func(ctx context.Context) {
		// The folder's lock keeps this scheduler the only one, so it can take over its own lease.
		scheduler.Run(ctx, scheduler.Config{
			Store: site.Store, Bus: b, Keys: site.Keys, Logger: s.config.Logger, Patience: patience, ID: uuid.Max,
			LastSeal: filepath.Join(s.config.DataDir, keyringName+".last-seal"),
		})
	})
	s.background(func(ctx context.Context) {
		front := gateway.New(gateway.Config{Store: site.Store, Bus: b, Keys: site.Keys, Logger: s.config.Logger})
		s.failed <- front.Serve(ctx, grpcListener, httpListener)
	})
	s.worker, err = worker.Start(sandboxes.Config(b, name))
	if err != nil {
		return err
	}
	s.background(s.keepWorker)
	return nil
}

func (s *Stack) keepWorker(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-s.worker.Leaving():
		if err := s.worker.Err(); err != nil {
			s.failed <- err
		} else {
			s.config.Logger.Warn("the worker was told to drain: jobs will wait until sandq dev is started again")
		}
	}
	grace, cancel := context.WithTimeout(context.Background(), drainGrace)
	defer cancel()
	s.worker.Stop(grace)
}

func (s *Stack) listen(flag, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s (port 0 picks a free one)", err, flag)
	}
	s.onStop(func() { _ = listener.Close() }) // The gateway has closed it, if it got that far.
	return listener, nil
}

// reachAt is a listener's address as this machine dials it.
func reachAt(listener net.Listener) string {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return address.String()
}

func (s *Stack) startDatabase(ctx context.Context) (install.Installation, error) {
	cluster, err := postgres.Start(ctx, filepath.Join(s.config.DataDir, "postgres"))
	if err != nil {
		return install.Installation{}, err
	}
	s.undo = append(s.undo, cluster.Stop)
	site, err := install.Ensure(ctx, cluster.URL(), filepath.Join(s.config.DataDir, keyringName), name)
	if err != nil {
		return install.Installation{}, err
	}
	s.store = site.Store
	s.onStop(site.Store.Close)
	s.Server.APIKey, err = keepKey(ctx, filepath.Join(s.config.DataDir, "api-key"), site)
	return site, err
}

func (s *Stack) startBus() (*bus.Bus, error) {
	server, err := embedded.Start(filepath.Join(s.config.DataDir, "nats"))
	if err != nil {
		return nil, err
	}
	s.onStop(server.Close)
	b, err := server.Connect(s.config.Logger)
	if err != nil {
		return nil, err
	}
	s.onStop(b.Close)
	return b, nil
}

func (s *Stack) background(run func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		run(ctx)
	}()
	s.onStop(func() {
		cancel()
		<-done
	})
}
