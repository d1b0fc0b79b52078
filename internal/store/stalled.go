package store

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const evictInterval = time.Second

// A backend whose client falls silent partway through a pipeline counts as active, so none of
// Postgres's timeouts applies to it, and a proxy or a paused process still answers keep-alives.
const evictSQL = `
	SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE datname = current_database() AND usename = session_user AND split_part(application_name, ' ', 1) = 'sandq'
		AND wait_event IN ('ClientRead', 'ClientWrite') AND xact_start IS NOT NULL
		AND state_change < clock_timestamp() - interval '5s'
		AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock')`

// EvictStalled rolls back the transactions of sandq's own processes that have gone silent while
// holding what another waits for.
func (s *Store) EvictStalled(ctx context.Context) error {
	if _, err := s.spare.Exec(ctx, evictSQL); err != nil {
		return fmt.Errorf("ending stalled transactions: %w", err)
	}
	return nil
}

// keepEvicting calls EvictStalled until stop. It costs nothing if stop comes soon.
func (s *Store) keepEvicting(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(evictInterval):
				_ = s.EvictStalled(ctx) // Should it keep failing, the caller's own wait times out.
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
