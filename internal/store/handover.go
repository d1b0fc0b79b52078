package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/internal/keyring"
)

// ErrStaleKeyring means that a signing key was rotated from another copy of the keyring.
var ErrStaleKeyring = errors.New("this copy of the keyring is out of date: replace it with the one that the last rotation wrote")

// Handovers lists the notes that lead from each retired signing key to the next, oldest first.
func (s *Store) Handovers(ctx context.Context) ([]string, error) {
	rows, _ := s.pool.Query(ctx, `SELECT note FROM audit_handovers ORDER BY ordinal`)
	notes, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("reading the signing keys: %w", err)
	}
	return notes, nil
}

// RecordRotation records the latest change of a keyring's signing key. Doing so again changes nothing.
func (s *Store) RecordRotation(ctx context.Context, next *keyring.Keyring) error {
	err := s.transact(ctx, func(t *tx) error {
		var operator string
		t.queue(`SELECT name FROM tenants WHERE operator FOR NO KEY UPDATE`).QueryRow(func(row pgx.Row) error { return row.Scan(&operator) })
		// All of them, since a database restored from a backup may lack some.
		for i, key := range next.Retired {
			t.queue(`
				WITH added AS (INSERT INTO audit_handovers (ordinal, note) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING true)
				SELECT EXISTS (SELECT FROM added), EXISTS (SELECT FROM audit_handovers WHERE ordinal = $1 AND note <> $2)`,
				i, key.Handover).QueryRow(func(row pgx.Row) error {
				var added, differs bool
				if err := row.Scan(&added, &differs); err != nil {
					return err
				}
				if differs {
					return ErrStaleKeyring
				}
				if added && i == len(next.Retired)-1 {
					t.append(operator, uuid.Nil, audit.SigningKeyRotated{RetiredKey: key.Key, NewKey: next.Signer().Key()})
				}
				return nil
			})
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("recording the new signing key: %w", err)
	}
	return nil
}
