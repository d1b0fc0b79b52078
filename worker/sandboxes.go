//go:build linux

package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/gateways"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/egress"
	"github.com/sandq-dev/sandq/worker/runner"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// Sandboxes runs attempts on this machine.
type Sandboxes struct {
	share   Share
	runner  *runner.Runner
	gateway *grpc.ClientConn
	blobs   fleetv1.BlobServiceClient
	network *egress.Network
	log     *slog.Logger
	// draining is closed by drain.
	draining chan struct{}
	drain    func()
}

// OpenSandboxes sets the sandbox up, or says what the machine lacks. Content too large for a
// message will go through the gateways at those gRPC addresses, which have commas between. Without
// a transport they are reached in plaintext, as only one in the same process should be.
func OpenSandboxes(share Share, addresses string, log *slog.Logger, transport ...grpc.DialOption) (*Sandboxes, error) {
	share, err := share.resolve(log)
	if err != nil {
		return nil, err
	}
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = 2 * time.Second
	conn, err := gateways.Dial(addresses, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}),
	}, transport...)...)
	if err != nil {
		return nil, fmt.Errorf("--gateway: %w", err)
	}
	r, err := runner.New(runner.Config{
		CPUs: share.CPUs, DiskDir: share.DiskDir, Runtimes: share.Runtimes, Cache: runtimes.Cache(share.CacheDir), ImageWait: share.ImageWait, Logger: log,
	})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if share.DiskMB, err = share.resolveDisk(log); err != nil {
		return nil, errors.Join(err, r.Close(), conn.Close())
	}
	s := &Sandboxes{share: share, runner: r, gateway: conn, blobs: fleetv1.NewBlobServiceClient(conn), log: log, draining: make(chan struct{})}
	s.network = egress.Machine(share.PrivateRanges)
	s.drain = sync.OnceFunc(func() { close(s.draining) })
	return s, nil
}

// Runtimes lists what they can run, with its packages, which an Offer leaves out.
func (s *Sandboxes) Runtimes() []*sandqv1.Runtime { return s.runner.Runtimes() }

// Offer describes them to the scheduler.
func (s *Sandboxes) Offer(name string) *fleetv1.Offer {
	offer := &fleetv1.Offer{Name: name, Cpus: int32(s.share.CPUs), MemoryMb: int32(s.share.MemoryMB), DiskMb: int32(s.share.DiskMB), Labels: s.share.Labels}
	for _, r := range s.runner.Runtimes() {
		offer.Runtimes = append(offer.Runtimes, fleetv1.Offered(r))
	}
	return offer
}

// Config is that of a Worker which runs its jobs here.
func (s *Sandboxes) Config(b *bus.Bus, name string) Config {
	return Config{
		Bus: b, Offer: s.Offer(name), Runtimes: s.Runtimes(), Late: s.runner.Late(),
		Execute: s.execute, Probe: s.runner.Probe, Inquire: s.runner.Inquire, Suspend: s.drain, Touch: s.runner.Touch, Logger: s.log,
	}
}

func (s *Sandboxes) execute(ctx context.Context, assignment *fleetv1.Assignment, spec *fleetv1.Spec) (*fleetv1.Outcome, error) {
	attempt := &runner.Attempt{
		ID:      string(assignment.GetExecutionId()),
		Tenant:  assignment.GetTenant(),
		Spec:    spec,
		Resumed: assignment.GetAttempt() > 1 && spec.GetSaving() != nil,
		Gateway: blobs{client: s.blobs, token: assignment.GetToken(), log: s.log, stopped: ctx.Done()},
		Network: s.network,
	}
	if !assignment.GetOnce() {
		attempt.Suspend = s.draining
	}
	outcome, err := s.runner.Run(ctx, attempt)
	switch {
	case errors.Is(err, sandbox.ErrNotStarted):
		err = errors.Join(ErrNotStarted, err)
	case errors.Is(err, runner.ErrSuspended):
		err = errStopping
	}
	return outcome, err
}

// Close removes the sandbox, once the Worker has stopped.
func (s *Sandboxes) Close() error {
	return errors.Join(s.runner.Close(), s.gateway.Close())
}
