package store

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/audit"
)

// A Reading is what a call is about to disclose. Each part that is set gets an entry.
type Reading struct {
	Method string
	// Trail is the request, as JSON, of a call that reads the log.
	Trail string
	// Execution or Batch belongs to Owner.
	Execution, Batch uuid.UUID
	Owner            string
	// Listed are other principals' executions in a page of a listing.
	Listed []uuid.UUID
}

// RecordRead commits a read's entries. With no part set, it does not go to Postgres.
func (s *Store) RecordRead(ctx context.Context, reader Actor, read Reading) error {
	if read.Trail == "" && read.Execution == uuid.Nil && read.Batch == uuid.Nil && len(read.Listed) == 0 {
		return nil
	}
	err := s.transact(ctx, func(t *tx) error {
		// Each entry has an address of its own, since each may be erased or expire without the other.
		log := reader.Tenant
		if read.Trail != "" {
			t.append(log, uuid.Nil, audit.TrailRead{By: t.actor(log, reader), Method: read.Method, Request: t.conceal(log, "request", read.Trail)})
		}
		if read.Execution != uuid.Nil {
			t.append(log, read.Execution, audit.ExecutionRead{By: t.actor(log, reader), Method: read.Method, Owner: read.Owner})
		}
		if read.Batch != uuid.Nil {
			t.append(log, uuid.Nil, audit.BatchRead{By: t.actor(log, reader), Batch: read.Batch, Owner: read.Owner})
		}
		if len(read.Listed) > 0 {
			t.append(log, uuid.Nil, audit.ListRead{By: t.actor(log, reader), Executions: read.Listed})
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("recording a read: %w", err)
	}
	return nil
}

// Submitter tells whose an execution is.
func (s *Store) Submitter(ctx context.Context, tenant string, id uuid.UUID) (principal string, err error) {
	err = s.pool.QueryRow(ctx, `SELECT principal FROM executions e WHERE`+executionInScope, id, tenant, "").Scan(&principal)
	if err != nil {
		return "", fmt.Errorf("execution %s: %w", id, noRows(err, ErrNotFound))
	}
	return principal, nil
}

// Saver tells which execution saved a snapshot, and whose that is. An execution's id names its own.
func (s *Store) Saver(ctx context.Context, tenant string, id uuid.UUID) (execution uuid.UUID, principal string, err error) {
	err = s.pool.QueryRow(ctx, `SELECT execution_id, principal FROM snapshots WHERE (id = $1 OR execution_id = $1) AND tenant = $2 LIMIT 1`,
		id, tenant).Scan(&execution, &principal)
	if err != nil {
		return uuid.Nil, "", fmt.Errorf("snapshot %s: %w", id, noRows(err, ErrNotFound))
	}
	return execution, principal, nil
}
