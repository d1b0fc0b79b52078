package store

import (
	"context"
	"fmt"
	"time"
)

// AddSignIn keeps a sealed API key for a time, and deletes those whose time is up.
func (s *Store) AddSignIn(ctx context.Context, id, sealedKey []byte, life time.Duration) error {
	_, err := s.pool.Exec(ctx, `
		WITH expired AS (DELETE FROM sign_ins WHERE id = ANY(ARRAY(SELECT id FROM sign_ins WHERE expire_time <= now() FOR UPDATE SKIP LOCKED)))
		INSERT INTO sign_ins (id, sealed_key, expire_time) VALUES ($1, $2, now() + $3::interval)`, id, sealedKey, life)
	if err != nil {
		return fmt.Errorf("storing a sign-in: %w", err)
	}
	return nil
}

// SignIn returns what AddSignIn kept, or nil if there is no such sign-in, or no longer.
func (s *Store) SignIn(ctx context.Context, id []byte) (sealedKey []byte, err error) {
	return s.oneSignIn(ctx, `SELECT sealed_key FROM sign_ins WHERE id = $1 AND expire_time > now()`, id)
}

// TakeSignIn is like SignIn, and ends the sign-in. Of several callers only one gets it.
func (s *Store) TakeSignIn(ctx context.Context, id []byte) (sealedKey []byte, err error) {
	return s.oneSignIn(ctx, `DELETE FROM sign_ins WHERE id = $1 AND expire_time > now() RETURNING sealed_key`, id)
}

func (s *Store) oneSignIn(ctx context.Context, sql string, id []byte) (sealedKey []byte, err error) {
	if err := noRows(s.pool.QueryRow(ctx, sql, id).Scan(&sealedKey), nil); err != nil {
		return nil, fmt.Errorf("looking for a sign-in: %w", err)
	}
	return sealedKey, nil
}
