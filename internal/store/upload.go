package store

import (
	"context"
	"fmt"
	"io"

	"github.com/google/uuid"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// AddUpload stores all of r, under an id by which its owner can use it. It stops with a
// QuotaError at the first chunk that does not fit.
func (s *Store) AddUpload(ctx context.Context, owner Scope, r io.Reader) (uuid.UUID, *fleetv1.Content, error) {
	draft := s.NewDraft(owner.Tenant, true)
	defer draft.Discard(ctx)
	content, err := draft.Write(ctx, r)
	if err != nil {
		return uuid.Nil, nil, err
	}
	id := NewID()
	err = s.transact(ctx, func(t *tx) error {
		t.publish(draft)
		t.holdBlobs(owner.Tenant, id, content)
		t.queue(`INSERT INTO uploads (id, tenant, principal, digest, size) VALUES ($1, $2, $3, $4, $5)`,
			id, owner.Tenant, owner.Principal, content.GetDigest(), content.GetSize())
		return nil
	})
	if err != nil {
		return uuid.Nil, nil, fmt.Errorf("recording an upload: %w", err)
	}
	return id, content, nil
}

// Upload finds the blob that AddUpload named.
func (s *Store) Upload(ctx context.Context, owner Scope, id uuid.UUID) (*fleetv1.Content, error) {
	content := &fleetv1.Content{}
	err := s.pool.QueryRow(ctx, `SELECT digest, size FROM uploads WHERE id = $1 AND tenant = $2 AND principal = $3`,
		id, owner.Tenant, owner.Principal).Scan(&content.Digest, &content.Size)
	if err != nil {
		return nil, fmt.Errorf("file %s: %w", id, noRows(err, ErrNotFound))
	}
	return content, nil
}
