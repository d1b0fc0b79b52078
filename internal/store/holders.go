package store

import (
	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// Whoever adds a holder has the content's row locked until it commits. Collect deletes only what it
// could lock, and looks for holders once it has. So held content is never deleted.
//
// Collect takes its logs' heads while it has those locks. So content is held and written before a
// transaction takes its hot rows, and not from a callback of the round trip that takes them.

// A contentTable is one of the two kinds of content.
type contentTable string

const (
	chunksTable contentTable = "chunks"
	blobsTable  contentTable = "blobs"
)

// A holding is an owner's claim on a chunk or a blob.
type holding struct {
	owner  uuid.UUID
	tenant string
	digest []byte
}

// hold fails the transaction with ErrContentGone if any of the content is not stored.
func (t *tx) hold(table contentTable, held []holding) {
	if len(held) == 0 {
		return
	}
	t.queue(`
		WITH found AS MATERIALIZED (
			SELECT wanted.* FROM unnest($1::uuid[], $2::text[], $3::bytea[]) AS wanted (owner, tenant, digest),
			LATERAL (SELECT FROM `+string(table)+` c WHERE c.tenant = wanted.tenant AND c.digest = wanted.digest FOR KEY SHARE) locked
		), added AS (
			INSERT INTO holders (owner, blob, tenant, digest) SELECT owner, $4, tenant, digest FROM found ON CONFLICT DO NOTHING
		)
		SELECT count(*) FROM found`,
		column(held, func(h holding) uuid.UUID { return h.owner }),
		column(held, func(h holding) string { return h.tenant }),
		column(held, func(h holding) []byte { return h.digest }),
		table == blobsTable,
	).QueryRow(func(row pgx.Row) error {
		var found int
		if err := row.Scan(&found); err != nil || found == len(held) {
			return err
		}
		return ErrContentGone
	})
}

// holdBlobs keeps contents until their owner is released. Those that are inline need nothing.
func (t *tx) holdBlobs(tenant string, owner uuid.UUID, contents ...*fleetv1.Content) {
	var held []holding
	for _, content := range contents {
		if len(content.GetDigest()) > 0 {
			held = append(held, holding{owner, tenant, content.GetDigest()})
		}
	}
	t.hold(blobsTable, held)
}

// release lets go of all that some owners hold. Collect deletes what nobody else does.
func (t *tx) release(owners ...uuid.UUID) {
	if len(owners) == 0 {
		return
	}
	t.queue(`
		WITH dropped AS (DELETE FROM holders WHERE owner = ANY($1) RETURNING blob, tenant, digest)
		INSERT INTO released (blob, tenant, digest) SELECT DISTINCT blob, tenant, digest FROM dropped`, owners)
}
