package store

import (
	"context"
	"fmt"
	"io"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/audit"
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

// DeleteUpload ends an upload, and returns what it was. Under a legal hold the error is ErrHeld.
func (s *Store) DeleteUpload(ctx context.Context, by Actor, scope Scope, id uuid.UUID) (*fleetv1.Content, error) {
	content := &fleetv1.Content{}
	err := s.transact(ctx, func(t *tx) error {
		t.lockRetention(scope.Tenant)
		t.queue(`
			DELETE FROM uploads u WHERE id = $1 AND tenant || '' = $2 AND $3 IN ('', principal)
			RETURNING digest, size, EXISTS (SELECT FROM holds h WHERE`+coversUpload+`)`, id, scope.Tenant, scope.Principal,
		).QueryRow(func(row pgx.Row) error {
			var held bool
			if err := row.Scan(&content.Digest, &content.Size, &held); err != nil || !held {
				return noRows(err, ErrNotFound)
			}
			return ErrHeld
		})
		if err := t.flush(ctx); err != nil {
			return err
		}
		t.release(id)
		t.append(scope.Tenant, uuid.Nil, audit.FileDeleted{By: t.actor(scope.Tenant, by), File: id})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("file %s: %w", id, err)
	}
	return content, nil
}
