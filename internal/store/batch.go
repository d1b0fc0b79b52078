package store

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	batchColumns = ` id, size, finished, states, closed, cancelled_by IS NOT NULL, principal `
	batchInScope = ` id = $1 AND tenant || '' = $2 AND $3 IN ('', principal) `
)

func scanBatch(row pgx.CollectableRow) (*sandqv1.Batch, error) {
	b := &sandqv1.Batch{}
	var id uuid.UUID
	err := row.Scan(&id, &b.Size, &b.Finished, &b.States, &b.Closed, &b.Cancelled, &b.Principal)
	b.Id, b.CreateTime = id.String(), timestamppb.New(CreateTime(id))
	return b, err
}

// CreateBatch opens a batch, or returns the one that its owner opened with the same request id.
func (s *Store) CreateBatch(ctx context.Context, owner Scope, requestID string) (*sandqv1.Batch, error) {
	var hash []byte
	if requestID != "" {
		hash = new(sha256.Sum256([]byte(requestID)))[:]
	}
	// DO NOTHING would return no row.
	rows, _ := s.pool.Query(ctx, `
		INSERT INTO batches AS b (id, tenant, principal, request_hash) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, principal, request_hash) DO UPDATE SET size = b.size
		RETURNING`+batchColumns, NewID(), owner.Tenant, owner.Principal, hash)
	batch, err := pgx.CollectOneRow(rows, scanBatch)
	if err != nil {
		return nil, fmt.Errorf("creating a batch: %w", err)
	}
	return batch, nil
}

// Batch reads a batch's progress.
func (s *Store) Batch(ctx context.Context, scope Scope, id uuid.UUID) (*sandqv1.Batch, error) {
	rows, _ := s.pool.Query(ctx, `SELECT`+batchColumns+`FROM batches WHERE`+batchInScope, id, scope.Tenant, scope.Principal)
	batch, err := pgx.CollectOneRow(rows, scanBatch)
	if err != nil {
		return nil, fmt.Errorf("batch %s: %w", id, noRows(err, ErrNotFound))
	}
	return batch, nil
}

// Batches reads the progress of several batches, whoever owns them.
func (s *Store) Batches(ctx context.Context, ids []uuid.UUID) ([]*sandqv1.Batch, error) {
	rows, _ := s.pool.Query(ctx, `SELECT`+batchColumns+`FROM batches WHERE id = ANY($1)`, ids)
	batches, err := pgx.CollectRows(rows, scanBatch)
	if err != nil {
		return nil, fmt.Errorf("reading batches: %w", err)
	}
	return batches, nil
}

// RecentBatches lists batches, newest first. before, unless zero, is the last id of the previous page.
func (s *Store) RecentBatches(ctx context.Context, scope Scope, before uuid.UUID, limit int) ([]*sandqv1.Batch, error) {
	q := &search{}
	q.where(true, "tenant = ?", scope.Tenant)
	q.where(scope.Principal != "", "principal = ?", scope.Principal)
	q.where(before != uuid.Nil, "id < ?", before)
	batches, err := find(ctx, s, q, `SELECT`+batchColumns+`FROM batches`, "id DESC", limit, scanBatch)
	if err != nil {
		return nil, fmt.Errorf("listing batches: %w", err)
	}
	return batches, nil
}

// AddToBatch stores jobs whose positions run on from offset, passing over those that are filled.
// The caller has checked whose batch it is. If they do not all fit the quota, the error is a QuotaError.
func (s *Store) AddToBatch(ctx context.Context, id uuid.UUID, offset int32, jobs []*Submission, closing bool) error {
	end := offset + int32(len(jobs))
	err := s.accepting(ctx, jobs, func(t *tx) error {
		// The scheduler needs the batch's row to record results, so it is taken after the inserts.
		if err := t.accept(ctx, jobs); err != nil {
			return err
		}
		want(t.batches, id)
		t.queue(`SELECT size, closed FROM batches WHERE id = $1 FOR NO KEY UPDATE`, id).QueryRow(func(row pgx.Row) error {
			var size int32
			var closed bool
			switch err := row.Scan(&size, &closed); {
			case err != nil:
				return noRows(err, ErrNotFound)
			case closed && end > size:
				return ErrBatchClosed
			case offset > size:
				return fmt.Errorf("%w: go on from offset %d", ErrBatchGap, size)
			}
			return nil
		})
		t.queue(`UPDATE batches SET size = greatest(size, $2), closed = closed OR $3 WHERE id = $1`, id, end, closing)
		return nil
	})
	if err != nil {
		return fmt.Errorf("adding to batch %s: %w", id, err)
	}
	return nil
}
