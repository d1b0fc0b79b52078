package gateway

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	choreInterval = time.Second
	choreTimeout  = 5 * time.Second
)

// startChores starts what a gateway does unasked, until ctx ends.
func (s *service) startChores(ctx context.Context, running *sync.WaitGroup, status *health.Server) {
	setStatus := func(serving healthv1.HealthCheckResponse_ServingStatus) {
		status.SetServingStatus("", serving)
		status.SetServingStatus(sandqv1.SandqService_ServiceDesc.ServiceName, serving)
	}
	setStatus(healthv1.HealthCheckResponse_SERVING)

	index := &indexer{store: s.store}
	for name, chore := range map[string]func(context.Context) error{
		// Health does not depend on NATS, without which a gateway is only slower.
		"reaching Postgres": func(ctx context.Context) error {
			if err := s.store.Ping(ctx); err != nil {
				setStatus(healthv1.HealthCheckResponse_NOT_SERVING)
				return err
			}
			setStatus(healthv1.HealthCheckResponse_SERVING)
			return nil
		},
		"looking for missed results":       s.waiters.poll,
		"learning of runtimes":             s.catalog.keepUp,
		"releasing folders":                s.store.ReleaseFolders,
		"expiring old records":             whileBusy(ctx, s.store.Expire),
		"deleting unheld content":          whileBusy(ctx, s.store.Collect),
		"indexing the audit trail":         func(context.Context) error { return index.catchUp(ctx) },
		"summing up activity":              whileBusy(ctx, s.store.SumActivity),
		"finishing cancels":                s.finishCancels,
		"expiring approvals":               whileBusy(ctx, s.expireApprovals),
		"forgetting sessions' aliases":     s.store.ForgetAliases,
		"looking for stalled transactions": s.store.EvictStalled,
	} {
		running.Go(func() { s.repeat(ctx, name, chore) })
	}
}

// repeat logs only the first of a run of failures.
func (s *service) repeat(ctx context.Context, name string, chore func(context.Context) error) {
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(choreInterval):
		}
		turn, cancel := context.WithTimeout(ctx, choreTimeout)
		err := chore(turn)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Warn(name+" failed; trying again every second", "error", err)
		}
		failing = err != nil
	}
}
