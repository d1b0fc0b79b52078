package store

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// CreateUpload gives a stored blob an id by which its owner can use it.
func (s *Store) CreateUpload(ctx context.Context, owner Scope, content *fleetv1.Content) (uuid.UUID, error) {
	id := NewID()
	_, err := s.pool.Exec(ctx, `INSERT INTO uploads (id, tenant, principal, digest, size) VALUES ($1, $2, $3, $4, $5)`,
		id, owner.Tenant, owner.Principal, content.GetDigest(), content.GetSize())
	if err != nil {
		return uuid.Nil, fmt.Errorf("recording an upload: %w", err)
	}
	return id, nil
}

// Upload finds the blob that CreateUpload named.
func (s *Store) Upload(ctx context.Context, owner Scope, id uuid.UUID) (*fleetv1.Content, error) {
	content := &fleetv1.Content{}
	err := s.pool.QueryRow(ctx, `SELECT digest, size FROM uploads WHERE id = $1 AND tenant = $2 AND principal = $3`,
		id, owner.Tenant, owner.Principal).Scan(&content.Digest, &content.Size)
	if err != nil {
		return nil, fmt.Errorf("file %s: %w", id, noRows(err, ErrNotFound))
	}
	return content, nil
}
