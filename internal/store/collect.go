package store

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

// A group deletes at most this many MiB.
const collectedPerGroup = 128

const abandonedDrafts = ` drafts WHERE touch_time < now() - interval '1 hour' `

// Collect deletes a group of the chunks and blobs that nobody holds, and takes them off their
// tenants' usage. It tells whether it got anywhere. Several gateways may call it at once.
func (s *Store) Collect(ctx context.Context) (progress bool, err error) {
	var due bool
	err = s.pool.QueryRow(ctx, `SELECT (SELECT min(turn) FROM released) IS NOT NULL OR EXISTS (SELECT FROM`+abandonedDrafts+`)`).Scan(&due)
	if err == nil && due {
		err = s.transact(ctx, func(t *tx) (err error) {
			progress, err = t.collect(ctx)
			return err
		})
	}
	if err != nil {
		return false, fmt.Errorf("deleting content that nobody holds: %w", err)
	}
	return progress, nil
}

const (
	unheld = ` NOT EXISTS (SELECT FROM holders h WHERE h.digest = r.digest AND h.tenant = r.tenant AND h.blob = r.blob) `
	itsRow = ` c WHERE c.tenant = r.tenant AND c.digest = r.digest `

	// A release is settled if its content is held, gone, or now locked. Otherwise somebody is about
	// to hold the content but may yet roll back, so it is left for another turn.
	takeReleasedSQL = `
		DELETE FROM released r
		WHERE turn = ANY(ARRAY(SELECT turn FROM released ORDER BY turn LIMIT $1 FOR UPDATE SKIP LOCKED)) AND CASE
			WHEN NOT` + unheld + `THEN true
			WHEN blob THEN EXISTS (SELECT FROM blobs` + itsRow + `FOR UPDATE SKIP LOCKED) OR NOT EXISTS (SELECT FROM blobs` + itsRow + `)
			ELSE EXISTS (SELECT FROM chunks` + itsRow + `FOR UPDATE SKIP LOCKED) OR NOT EXISTS (SELECT FROM chunks` + itsRow + `)
		END
		RETURNING blob, tenant, digest,` + unheld + `AND CASE
			WHEN blob THEN EXISTS (SELECT FROM blobs` + itsRow + `FOR UPDATE SKIP LOCKED)
			ELSE EXISTS (SELECT FROM chunks` + itsRow + `FOR UPDATE SKIP LOCKED)
		END`

	// This statement's snapshot is later than the locks, so it sees every holder there will be.
	deleteUnheldSQL = `
		USING unnest($1::boolean[], $2::text[], $3::bytea[]) AS r (blob, tenant, digest)
		WHERE c.tenant = r.tenant AND c.digest = r.digest AND r.blob = $4 AND` + unheld
)

func (t *tx) collect(ctx context.Context) (progress bool, err error) {
	type content struct {
		blob   bool
		tenant string
		digest []byte
	}
	var c content
	var locked []content
	var isLocked bool
	var owners []uuid.UUID
	var owner uuid.UUID
	addOwner := eachRow([]any{&owner}, func() error {
		owners, progress = append(owners, owner), true
		return nil
	})
	t.queue(`DELETE FROM drafts WHERE id = (SELECT id FROM` + abandonedDrafts + `LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id`).Query(addOwner)
	t.queue(takeReleasedSQL, collectedPerGroup).Query(eachRow([]any{&c.blob, &c.tenant, &c.digest, &isLocked}, func() error {
		if progress = true; isLocked {
			locked = append(locked, c)
		}
		return nil
	}))
	if err := t.flush(ctx); err != nil {
		return false, err
	}
	deleteFrom := func(table contentTable, returning string) *pgx.QueuedQuery {
		return t.queue(`DELETE FROM `+string(table)+` c`+deleteUnheldSQL+`RETURNING `+returning,
			column(locked, func(c content) bool { return c.blob }),
			column(locked, func(c content) string { return c.tenant }),
			column(locked, func(c content) []byte { return c.digest }), table == blobsTable)
	}
	var size int64
	deleteFrom(blobsTable, `c.id`).Query(addOwner)
	deleteFrom(chunksTable, `c.tenant, octet_length(c.data)`).Query(eachRow([]any{&c.tenant, &size}, func() error {
		t.use(c.tenant).stored -= size
		return nil
	}))
	if err := t.flush(ctx); err != nil {
		return false, err
	}
	t.release(owners...)
	return progress, nil
}
