package store

import (
	"context"
	"fmt"

	"github.com/google/uuid"
)

// Sessions lists the executions that are sessions and have not ended, newest first. before is the
// last id of the previous page, if there is one.
func (s *Store) Sessions(ctx context.Context, scope Scope, before uuid.UUID, limit int) ([]Execution, error) {
	q := &search{}
	q.where(true, "q.session_id = q.id AND q.tenant = ?", scope.Tenant)
	q.where(scope.Principal != "", "e.principal = ?", scope.Principal)
	q.where(before != uuid.Nil, "q.id < ?", before)
	found, err := find(ctx, s, q, `SELECT`+executionColumns+`, r.summary FROM`+executionTables, "q.id DESC", limit, scanExecution)
	if err != nil {
		return nil, fmt.Errorf("listing sessions: %w", err)
	}
	return found, nil
}
