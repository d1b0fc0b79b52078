package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/audit"
)

// A walk goes through a tenant's executions or entries in order, over many transactions. What it has
// removed or found held is settled, and the next pass begins after that.
type walk[K comparable] struct{ last, settled K }

// step passes a row. One that waits may go later, though no hold is released.
func (w *walk[K]) step(key K, waits bool) {
	if w.settled == w.last && !waits {
		w.settled = key
	}
	w.last = key
}

// An expiry is one tenant's pass through what is past its periods.
type expiry struct {
	tenant    string
	inspector *audit.Inspector
	// These are by Postgres's clock, so that no gateway's can destroy a record. entriesBefore is nil if
	// entries are kept for ever.
	contentBefore time.Time
	entriesBefore *time.Time
	executions    walk[uuid.UUID]
	entries       walk[int64]
}

const (
	dueRetention = ` FROM retention WHERE due_time <= now() `
	// A tenant goes to the back of the line as soon as its turn begins, so one whose groups fail keeps
	// no other waiting.
	claimExpirySQL = `
		UPDATE retention SET due_time = now() + interval '1 minute'
		WHERE tenant = (SELECT tenant` + dueRetention + `ORDER BY due_time LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
		RETURNING tenant`
	readExpirySQL = `
		SELECT now() - content_period, now() - entry_period, last_execution, settled_execution, last_entry, settled_entry
		FROM retention WHERE tenant = $1 AND content_period IS NOT NULL AND effective_time <= now()`
	saveExpirySQL = `
		UPDATE retention
		SET last_execution = $2, settled_execution = $3, last_entry = $4, settled_entry = $5,
		    due_time = clock_timestamp() + CASE WHEN $6 THEN interval '0' ELSE interval '1 hour' END
		WHERE tenant = $1`
)

// Expire removes one group of what is past its period, and tells whether any tenant was due. Tenants
// take turns, and several gateways may call it at once.
func (s *Store) Expire(ctx context.Context) (progress bool, err error) {
	x := expiry{inspector: audit.NewInspector(s.keys.AuditMAC)}
	if err := s.pool.QueryRow(ctx, claimExpirySQL).Scan(&x.tenant); errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("looking for a tenant whose expiry is due: %w", err)
	}
	if err := s.transact(ctx, func(t *tx) error { return x.group(ctx, t) }); err != nil {
		return false, fmt.Errorf("expiring the record of tenant %q: %w", x.tenant, err)
	}
	return true, nil
}

func (x *expiry) group(ctx context.Context, t *tx) error {
	var inForce bool
	t.lockRetention(x.tenant)
	t.queue(readExpirySQL, x.tenant).Query(eachRow(
		[]any{&x.contentBefore, &x.entriesBefore, &x.executions.last, &x.executions.settled, &x.entries.last, &x.entries.settled},
		func() error { inForce = true; return nil }))
	if err := t.flush(ctx); err != nil || !inForce {
		return err
	}
	more, err := x.content(ctx, t)
	if err == nil && !more && x.entriesBefore != nil {
		more, err = x.expireEntries(ctx, t)
	}
	if err != nil {
		return err
	}
	if !more {
		x.batches(t)
		x.executions.last, x.entries.last = x.executions.settled, x.entries.settled
	}
	t.queue(saveExpirySQL, x.tenant, x.executions.last, x.executions.settled, x.entries.last, x.entries.settled, more)
	return nil
}

const expireUploadsSQL = `
	DELETE FROM uploads WHERE id = ANY(ARRAY(
		SELECT id FROM uploads u
		WHERE tenant = $1 AND id < $2 AND create_time < $3 AND NOT EXISTS (SELECT FROM holds h WHERE` + coversUpload + `OFFSET 0)
		ORDER BY id LIMIT $4))
	RETURNING id`

var expiredCandidatesSQL = candidatesSQL(
	`e.tenant = $1 AND e.id > coalesce($5::uuid, '00000000-0000-0000-0000-000000000000') AND e.id < $2 ORDER BY e.id LIMIT $4`,
	`r.finish_time < $3`)

func (x *expiry) content(ctx context.Context, t *tx) (more bool, err error) {
	event := audit.ContentExpired{Before: x.contentBefore.UTC()}
	args := []any{x.tenant, firstID(x.contentBefore.Add(time.Millisecond)), x.contentBefore, audit.MaxListed}
	var found []candidate
	t.queue(expireUploadsSQL, args...).Query(intoSlice(&event.Files, pgx.RowTo[uuid.UUID]))
	t.queue(expiredCandidatesSQL, append(args, x.executions.last)...).Query(intoSlice(&found, scanCandidate))
	if err := t.flush(ctx); err != nil {
		return false, err
	}
	for _, c := range found {
		x.executions.step(c.ID, c.Hold == uuid.Nil && !c.Ended)
		if c.Hold == uuid.Nil && c.Ended {
			event.Executions = append(event.Executions, c.ID)
		}
	}
	if len(event.Executions)+len(event.Files) > 0 {
		t.release(event.Files...)
		err = t.removeContent(ctx, x.tenant, event.Executions, t.recordRemoval(x.tenant, event))
	}
	return max(len(found), len(event.Files)) == audit.MaxListed, err
}

// A batch that another transaction has is left for the next pass, since waiting for it out of
// order could deadlock.
func oldBatches(condition string) string {
	return ` id = ANY(ARRAY(
		SELECT id FROM batches b WHERE tenant = $1 AND id < $2 AND finished = size AND ` + condition + `
		LIMIT 10000 FOR NO KEY UPDATE SKIP LOCKED)) `
}

// batches forgets the request ids of old batches, and deletes those that have no executions left.
func (x *expiry) batches(t *tx) {
	t.queue(`UPDATE batches SET request_hash = NULL WHERE`+oldBatches(`closed AND request_hash IS NOT NULL`), x.tenant, firstID(x.contentBefore))
	if x.entriesBefore == nil {
		return
	}
	// A hold on whoever cancelled it keeps their entries, which need the address that goes with it.
	const emptied = ` (expired OR size = 0) AND NOT EXISTS (SELECT FROM executions e WHERE e.batch_id = b.id OFFSET 0)
		AND NOT EXISTS (SELECT FROM holds h WHERE h.tenant = b.tenant AND h.principal = b.cancelled_by ->> 'principal' OFFSET 0) `
	// Only an open batch can have a caller waiting on it. Closing it a pass ahead is what wakes them.
	t.queue(`
		WITH gone AS (DELETE FROM batches WHERE`+oldBatches(`closed AND`+emptied)+`RETURNING cancelled_by ->> 'address' AS text)
		DELETE FROM audit_addresses WHERE commitment = ANY(ARRAY(SELECT`+decodeCommitment+`FROM gone))`, x.tenant, firstID(*x.entriesBefore))
	t.queue(`UPDATE batches SET closed = true WHERE`+oldBatches(`NOT closed AND`+emptied), x.tenant, firstID(*x.entriesBefore))
}
