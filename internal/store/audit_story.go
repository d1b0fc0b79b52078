package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A StoryStep is an entry of one execution's, with what stands behind its commitments.
type StoryStep struct {
	Entry   *sandqv1.AuditEntry
	Members []Member
}

// The entry that records the removal of an execution's content is one of many executions'.
const storySQL = `
	SELECT index FROM audit_entries WHERE execution_id = $2 AND tenant || '' = $1 AND index + 0 >= $3
	UNION
	SELECT entry FROM removals WHERE id = (SELECT removal FROM executions WHERE id = $2 AND tenant || '' = $1) AND entry >= $3
	ORDER BY 1 LIMIT $4`

// Story reads up to limit of an execution's entries, from an index on.
func (s *Store) Story(ctx context.Context, tenant string, id uuid.UUID, from int64, limit int) (steps []StoryStep, err error) {
	rows, _ := s.pool.Query(ctx, storySQL, tenant, id, from, limit)
	indexes, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	var records []*AuditRecord
	if err == nil {
		records, err = s.readListed(ctx, entrySpan{tenant: tenant}, indexes)
	}
	if err == nil && from == 0 && !slices.ContainsFunc(records, func(r *AuditRecord) bool { return r.Execution == id }) {
		err = ErrNotFound
	}
	if err == nil {
		err = s.describe(ctx, tenant, records, nil)
	}
	if err == nil {
		err = s.disclose(ctx, tenant, records, func(r *AuditRecord) error {
			steps = append(steps, StoryStep{r.entry(), r.Members})
			return nil
		})
	}
	if err != nil {
		return nil, fmt.Errorf("execution %s: %w", id, err)
	}
	return steps, nil
}
