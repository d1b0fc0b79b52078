package store

import (
	"context"
	"io"

	"github.com/google/uuid"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// WriteUpload is WriteBlob within the tenant's quota.
func (s *Store) WriteUpload(ctx context.Context, tenant string, r io.Reader) (*fleetv1.Content, error) {
	return s.WriteBlob(ctx, tenant, r)
}

// WriteBlob stores a blob that is kept for ever. AddBlob and AddUpload replace it.
func (s *Store) WriteBlob(ctx context.Context, tenant string, r io.Reader) (*fleetv1.Content, error) {
	_, content, err := s.AddUpload(ctx, Scope{Tenant: tenant}, r)
	return content, err
}

// CreateUpload gives a stored blob an id. AddUpload replaces it.
func (s *Store) CreateUpload(ctx context.Context, owner Scope, content *fleetv1.Content) (uuid.UUID, error) {
	id := NewID()
	_, err := s.pool.Exec(ctx, `INSERT INTO uploads (id, tenant, principal, digest, size) VALUES ($1, $2, $3, $4, $5)`,
		id, owner.Tenant, owner.Principal, content.GetDigest(), content.GetSize())
	return id, err
}
