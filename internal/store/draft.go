package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

var errDraftExpired = errors.New("nothing was sent for an hour, and what came before has been deleted")

// A Draft is a blob being written. Each step commits alone, since a transaction held open by a slow
// sender would slow the queue. The draft holds its chunks until it is published or discarded, or
// has lain untouched for an hour. It is not safe for concurrent use.
//
// The blob goes on to hold all that the draft did. So one that lists chunks, as a folder's tree
// does, keeps them for whoever holds it.
type Draft struct {
	store       *Store
	id          uuid.UUID
	tenant      string
	withinQuota bool
	begun       bool

	digest []byte
	parts  [][]byte
}

// NewDraft begins a blob, and the caller defers Discard. With withinQuota, a write that does not
// fit the tenant's quota is a QuotaError.
func (s *Store) NewDraft(tenant string, withinQuota bool) *Draft {
	return &Draft{store: s, id: NewID(), tenant: tenant, withinQuota: withinQuota}
}

// Write stores the blob's own bytes, with one chunk in memory at a time. It is called once.
func (d *Draft) Write(ctx context.Context, r io.Reader) (*fleetv1.Content, error) {
	whole, parts, err := cut(r, func(c chunk) error { return d.add(ctx, []chunk{c}, [][]byte{c.digest}) })
	d.digest, d.parts = whole.GetDigest(), parts
	return whole, err
}

// WriteChunks stores further chunks, of at most ChunkSize each, in one transaction.
func (d *Draft) WriteChunks(ctx context.Context, plain [][]byte) error {
	chunks := column(plain, packChunk)
	slices.SortFunc(chunks, func(a, b chunk) int { return bytes.Compare(a.digest, b.digest) })
	return d.add(ctx, chunks, column(chunks, func(c chunk) []byte { return c.digest }))
}

// HoldChunks adds chunks that are stored already. If any is not, the error is ErrContentGone.
func (d *Draft) HoldChunks(ctx context.Context, digests [][]byte) error {
	const perTransaction = 5000
	for some := range slices.Chunk(digests, perTransaction) {
		if err := d.add(ctx, nil, some); err != nil {
			return err
		}
	}
	return nil
}

func (d *Draft) add(ctx context.Context, chunks []chunk, digests [][]byte) error {
	err := d.store.transact(ctx, func(t *tx) error {
		t.withinQuota = d.withinQuota
		if !d.begun {
			t.queue(`INSERT INTO drafts (id) VALUES ($1)`, d.id)
		}
		d.begun = true
		t.queue(`UPDATE drafts SET touch_time = now() WHERE id = $1 RETURNING id`, d.id).QueryRow(draftLives)
		for _, c := range chunks {
			t.writeChunk(d.tenant, c)
		}
		t.hold(chunksTable, column(digests, func(digest []byte) holding { return holding{d.id, d.tenant, digest} }))
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing content: %w", err)
	}
	return nil
}

func draftLives(row pgx.Row) error { return noRows(row.Scan(nil), errDraftExpired) }

// publish makes blobs of written drafts. The caller gives each a holder in the same transaction.
func (t *tx) publish(drafts ...*Draft) {
	for _, d := range slices.SortedFunc(slices.Values(drafts), func(a, b *Draft) int {
		return cmp.Or(cmp.Compare(a.tenant, b.tenant), bytes.Compare(a.digest, b.digest))
	}) {
		t.queue(`DELETE FROM drafts WHERE id = $1 RETURNING id`, d.id).QueryRow(draftLives)
		// A new blob takes its draft's id, and with that its holdings, of which a tree may have very many.
		t.insertBlob(d.id, d.tenant, d.digest, d.parts)
		t.queue(`
			WITH moved AS (
				DELETE FROM holders WHERE owner = $1 AND (SELECT id FROM blobs WHERE tenant = $2 AND digest = $3) <> $1 RETURNING digest
			)
			INSERT INTO holders (owner, blob, tenant, digest)
			SELECT (SELECT id FROM blobs WHERE tenant = $2 AND digest = $3), false, $2, digest FROM moved
			ON CONFLICT DO NOTHING`, d.id, d.tenant, d.digest)
	}
}

// Discard lets go of a draft, unless it has been published. It works after ctx has ended.
func (d *Draft) Discard(ctx context.Context) {
	if !d.begun {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
	defer cancel()
	// Should this fail, Collect does the same in an hour.
	_ = d.store.transact(ctx, func(t *tx) error {
		t.queue(`DELETE FROM drafts WHERE id = $1 RETURNING id`, d.id).Query(t.releaseRows)
		return nil
	})
}
