//go:build linux

package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/sandq-dev/sandq/internal/gateways"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runner"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// Share is the part of the machine that a worker gives to jobs. A zero is filled in from what the
// machine and the worker's cgroup allow.
type Share struct {
	CPUs, MemoryMB int
	// Labels are what jobs may choose the worker by.
	Labels map[string]string
}

// Sandboxes runs attempts on this machine.
type Sandboxes struct {
	share   Share
	runner  *runner.Runner
	gateway *grpc.ClientConn
	blobs   fleetv1.BlobServiceClient
	log     *slog.Logger
}

// OpenSandboxes sets the sandbox up, or says what the machine lacks. Content too large for a
// message will go through the gateways at those gRPC addresses, which have commas between.
func OpenSandboxes(share Share, addresses string, log *slog.Logger) (*Sandboxes, error) {
	share, err := share.resolve()
	if err != nil {
		return nil, err
	}
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = 2 * time.Second
	conn, err := gateways.Dial(addresses,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 5 * time.Second}))
	if err != nil {
		return nil, fmt.Errorf("--gateway: %w", err)
	}
	r, err := runner.New(runner.Config{CPUs: share.CPUs, MemoryMB: share.MemoryMB, Logger: log})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &Sandboxes{share: share, runner: r, gateway: conn, blobs: fleetv1.NewBlobServiceClient(conn), log: log}, nil
}

func (s Share) resolve() (Share, error) {
	if _, err := fleetv1.JoinLabels(s.Labels); err != nil {
		return Share{}, fmt.Errorf("--worker-labels: %w", err)
	}
	m, err := measureMachine()
	switch {
	case err != nil:
		return Share{}, err
	case s.CPUs < 0 || s.CPUs > m.cpus:
		return Share{}, fmt.Errorf("--worker-cpus is %d: give 1 to %d, which is all that this process may use", s.CPUs, m.cpus)
	case s.MemoryMB < 0 || s.MemoryMB > m.memoryMB:
		return Share{}, fmt.Errorf("--worker-memory-mb is %d: give 1 to %d, which is all that this process may use", s.MemoryMB, m.memoryMB)
	}
	return Share{CPUs: cmp.Or(s.CPUs, m.cpus), MemoryMB: cmp.Or(s.MemoryMB, m.jobMemoryMB()), Labels: s.Labels}, nil
}

// Offer describes them to the scheduler.
func (s *Sandboxes) Offer(name string) *fleetv1.Offer {
	offer := &fleetv1.Offer{Name: name, Cpus: int32(s.share.CPUs), MemoryMb: int32(s.share.MemoryMB), Labels: s.share.Labels}
	for _, r := range s.runner.Runtimes() {
		offer.Runtimes = append(offer.Runtimes, &fleetv1.Runtime{Name: r.Name, Version: r.Version, Digest: r.Digest})
	}
	return offer
}

// Execute is an Executor.
func (s *Sandboxes) Execute(ctx context.Context, assignment *fleetv1.Assignment, spec *fleetv1.Spec) (*fleetv1.Outcome, error) {
	content := blobs{client: s.blobs, token: assignment.GetToken(), log: s.log, stopped: ctx.Done()}
	outcome, err := s.runner.Run(ctx, assignment.GetTenant(), spec, content)
	if errors.Is(err, sandbox.ErrNotStarted) {
		err = errors.Join(ErrNotStarted, err)
	}
	return outcome, err
}

// probeTime bounds a probe's wait for memory that other jobs hold, and its run.
const probeTime = 10 * time.Second

// Probe is for Config.Probe. Any verdict on its empty program shows that the sandbox works.
func (s *Sandboxes) Probe(tenant string) error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTime)
	defer cancel()
	_, err := s.runner.Run(ctx, tenant, &fleetv1.Spec{
		Language: s.runner.Runtimes()[0].Name,
		Limits: &sandqv1.Limits{
			WallSeconds: probeTime.Seconds(), CpuSeconds: probeTime.Seconds(), MemoryMb: 32, Cpus: 1, Processes: 16, DiskMb: 1, OutputMb: 1,
		},
	}, nil)
	return err
}

// Close removes the sandbox, once the Worker has stopped.
func (s *Sandboxes) Close() error {
	return errors.Join(s.runner.Close(), s.gateway.Close())
}
