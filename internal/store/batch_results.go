package store

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	resultsPerPage = 500
	bytesPerPage   = 4 << 20
)

// A page is chosen by the lengths of its results, which Postgres knows without reading them. It
// stops at the first execution that has not ended, or once it is full. No more of the batch is
// looked at than has ended, so a reader that keeps up pays only for what is new.
func resultsPageSQL(table, place string) string {
	return `
		WITH page AS MATERIALIZED (
			SELECT id, place, bool_and(bytes IS NOT NULL) OVER so_far AS ended, sum(bytes) OVER so_far - bytes AS bytes_before
			FROM (
				SELECT id, ` + place + ` AS place, (SELECT octet_length(output) FROM results r WHERE r.id = member.id) AS bytes
				FROM ` + table + ` member
				WHERE batch_id = $1 AND ` + place + ` >= $2
					AND ` + place + ` < (SELECT least(finished, $2::bigint + $3) FROM batches WHERE id = $1)
				ORDER BY place OFFSET 0
			) members
			WINDOW so_far AS (ORDER BY place)
		)
		SELECT found.* FROM page, LATERAL (
			SELECT` + executionColumns + `, r.summary || r.output FROM` + executionTables + `WHERE e.id = page.id OFFSET 0
		) found
		WHERE ended AND bytes_before < $4 ORDER BY place`
}

var (
	resultsByPositionSQL   = resultsPageSQL("executions", "batch_index")
	resultsByCompletionSQL = resultsPageSQL("results", "completion")
)

// BatchResults reads the results that follow the first offset of them, as far as they are known and
// fit a page, and then the batch's progress. So the progress counts every result returned.
func (s *Store) BatchResults(ctx context.Context, scope Scope, id uuid.UUID, order sandqv1.Order, offset int32) (
	results []Execution, progress *sandqv1.Batch, err error,
) {
	sql := resultsByPositionSQL
	if order == sandqv1.Order_BY_COMPLETION {
		sql = resultsByCompletionSQL
	}
	batch := &pgx.Batch{}
	batch.Queue(sql, id, offset, resultsPerPage, bytesPerPage).Query(func(rows pgx.Rows) (err error) {
		results, err = pgx.CollectRows(rows, scanExecution)
		return err
	})
	batch.Queue(`SELECT`+batchColumns+`FROM batches WHERE`+batchInScope, id, scope.Tenant, scope.Principal).
		Query(func(rows pgx.Rows) (err error) {
			progress, err = pgx.CollectOneRow(rows, scanBatch)
			return noRows(err, ErrNotFound)
		})
	// Asked last, so that a page with a gap in it is never returned.
	batch.Queue(`SELECT FROM batches WHERE id = $1 AND expired`, id).Query(eachRow(nil, func() error {
		return fmt.Errorf("some of its results are past the tenant's retention: %w", ErrContentGone)
	}))
	if err := s.pool.SendBatch(ctx, batch).Close(); err != nil {
		return nil, nil, fmt.Errorf("batch %s: %w", id, err)
	}
	return results, progress, nil
}
