package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/audit"
)

const cancelsPerPage = 500

// CancelBatch closes a batch and notes that its jobs are to be cancelled. From then on any gateway
// can do that, with CancelPage.
func (s *Store) CancelBatch(ctx context.Context, by Actor, scope Scope, id uuid.UUID) error {
	err := s.transact(ctx, func(t *tx) error {
		t.queue(`SELECT cancelled_by IS NOT NULL OR closed AND finished = size FROM batches WHERE`+batchInScope+`FOR NO KEY UPDATE`,
			id, scope.Tenant, scope.Principal).QueryRow(func(row pgx.Row) error {
			var over bool
			if err := row.Scan(&over); err != nil || over {
				return noRows(err, ErrNotFound)
			}
			t.queue(`UPDATE batches SET closed = true, cancelled_by = $2, cancel_from = 0 WHERE id = $1`, id, t.actor(scope.Tenant, by))
			return nil
		})
		return nil
	})
	if err != nil {
		return fmt.Errorf("batch %s: %w", id, err)
	}
	return nil
}

// CancellingBatches lists the batches for which CancelPage has more to do.
func (s *Store) CancellingBatches(ctx context.Context) ([]uuid.UUID, error) {
	rows, _ := s.pool.Query(ctx, `SELECT id FROM batches WHERE cancel_from IS NOT NULL`)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[uuid.UUID])
	if err != nil {
		return nil, fmt.Errorf("looking for batches being cancelled: %w", err)
	}
	return ids, nil
}

const cancelPageSQL = ` FROM queue WHERE id = ANY(ARRAY(
	SELECT id FROM executions WHERE batch_id = $1 AND batch_index >= $2 AND batch_index < $2::bigint + $3)) `

// A CancelProgress says how a page of a cancel went.
type CancelProgress int

// A page is Blocked if another transaction held some of its rows. It is then to be tried again.
const (
	Blocked CancelProgress = iota
	Advanced
	Through
)

// CancelPage cancels the next few jobs of a cancelled batch. Several gateways may call it at once.
func (s *Store) CancelPage(ctx context.Context, id uuid.UUID) (c Cancelled, progress CancelProgress, err error) {
	var from, size int64
	var by audit.Actor
	err = s.pool.QueryRow(ctx, `SELECT cancel_from, size, cancelled_by FROM batches WHERE id = $1 AND cancel_from IS NOT NULL`, id).
		Scan(&from, &size, &by)
	if errors.Is(err, pgx.ErrNoRows) {
		return Cancelled{}, Through, nil
	}
	if err != nil {
		return Cancelled{}, Blocked, fmt.Errorf("cancelling batch %s: %w", id, err)
	}
	err = s.transact(ctx, func(t *tx) error {
		// Waiting for a row while holding others could deadlock with the scheduler, so rows in use
		// are skipped, and counted afterwards.
		var jobs []liveJob
		var live int
		t.queue(`SELECT`+liveJobColumns+cancelPageSQL+`FOR UPDATE SKIP LOCKED`, id, from, cancelsPerPage).Query(collectLiveJobs(&jobs))
		t.queue(`SELECT count(*)`+cancelPageSQL, id, from, cancelsPerPage).QueryRow(func(row pgx.Row) error { return row.Scan(&live) })
		if err := t.flush(ctx); err != nil {
			return err
		}
		c = t.cancel(jobs, by)
		switch next := from + cancelsPerPage; {
		case len(jobs) < live:
			progress = Blocked
		case next < size:
			progress = Advanced
			t.queue(`UPDATE batches SET cancel_from = $2 WHERE id = $1 AND cancel_from < $2`, id, next)
		default:
			progress = Through
			t.queue(`UPDATE batches SET cancel_from = NULL WHERE id = $1`, id)
		}
		return nil
	})
	if err != nil {
		return Cancelled{}, Blocked, fmt.Errorf("cancelling batch %s: %w", id, err)
	}
	return c, progress, nil
}
