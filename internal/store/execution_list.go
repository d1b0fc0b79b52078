package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// An ExecutionFilter chooses the executions that match all its fields that are set.
type ExecutionFilter struct {
	States    []sandqv1.State
	Language  string
	Labels    map[string]string
	Batch     uuid.UUID
	Principal string
	EndUser   string
	// Start is included and End is not.
	Start, End *time.Time
	// Before is where the previous page ended.
	Before uuid.UUID
}

// Executions lists executions, newest first, without their streams and files. Those of a batch go
// by position, which is the order of the batch's own index.
//
// An index of common values would cost every job, so the search may run out of time with fewer than
// limit, or none. Then reached is not zero, and is the Before to go on from.
func (s *Store) Executions(ctx context.Context, scope Scope, f ExecutionFilter, limit int) (found []Execution, reached uuid.UUID, err error) {
	l := &listing{store: s, scope: scope, ExecutionFilter: f, stride: 10_000, deadline: time.Now().Add(80 * time.Millisecond)}
	if found, reached, err = l.page(ctx, limit); err != nil {
		return nil, uuid.Nil, fmt.Errorf("listing executions: %w", err)
	}
	return found, reached, nil
}

// A listing chooses its indexes itself. The planner takes any value to be spread evenly over the
// table, and so would walk all of it for one that marks a single run.
type listing struct {
	store *Store
	scope Scope
	ExecutionFilter
	// stride is the most executions that one statement looks at.
	stride   int
	deadline time.Time
}

// page looks among the next few, then in the indexes of what is rare, and then walks on while it has time.
func (l *listing) page(ctx context.Context, limit int) ([]Execution, uuid.UUID, error) {
	found, err := l.walk(ctx, min(20*limit, l.stride), limit)
	whole := func() bool { return err != nil || len(found) == limit || l.Before == uuid.Nil }
	if whole() {
		return found, uuid.Nil, err
	}
	ids, few, err := l.candidates(ctx)
	if err != nil {
		return nil, uuid.Nil, err
	} else if few {
		q := &search{}
		q.where(true, "e.id = ANY(?)", ids)
		more, err := l.among(ctx, q, limit-len(found))
		return append(found, more...), uuid.Nil, err
	}
	for {
		var more []Execution
		more, err = l.walk(ctx, l.stride, limit-len(found))
		if found = append(found, more...); whole() {
			return found, uuid.Nil, err
		} else if time.Now().After(l.deadline) {
			return found, l.Before, nil
		}
	}
}

// walk looks at the next n executions, and moves Before past them. That is zero once none are left.
func (l *listing) walk(ctx context.Context, n, limit int) ([]Execution, error) {
	q := l.path()
	q.unsorted = true
	ends, err := find(ctx, l.store, q, `SELECT e.id FROM executions e`, l.key()+" DESC OFFSET "+q.arg(n-1), 1, pgx.RowTo[uuid.UUID])
	if err != nil {
		return nil, err
	}
	last := append(ends, uuid.Nil)[0]
	q = l.path()
	l.bound(q, ">=", last)
	found, err := l.among(ctx, q, limit)
	l.Before = last
	return found, err
}

// key is the column that gives the order.
func (l *listing) key() string {
	if l.Batch != uuid.Nil {
		return "e.batch_index"
	}
	return "e.id"
}

// bound compares an execution's place in the order with that of id, unless id is zero.
func (l *listing) bound(q *search, operator string, id uuid.UUID) {
	place := "?"
	if l.Batch != uuid.Nil {
		place = "(SELECT batch_index FROM executions WHERE id = ?)"
	}
	q.where(id != uuid.Nil, l.key()+" "+operator+" "+place, id)
}

// path is what is left of the narrowest index that has the listing's order. It stays within the
// scope, since the caller is told how far the walk came.
func (l *listing) path() *search {
	q := &search{}
	l.bound(q, "<", l.Before)
	if l.Batch != uuid.Nil {
		q.where(true, "e.batch_id = ?", l.Batch)
		q.where(true, "e.tenant || '' = ?", l.scope.Tenant)
		q.where(l.scope.Principal != "", "e.principal || '' = ?", l.scope.Principal)
		return q
	}
	q.where(true, "e.tenant = ?", l.scope.Tenant)
	q.where(l.scope.Principal != "", "e.principal = ?", l.scope.Principal)
	q.where(l.EndUser != "", "e.end_user = ?", l.EndUser)
	q.where(l.EndUser == "" && l.Principal != "", "e.principal = ?", l.Principal)
	if l.Start != nil {
		q.where(true, "e.id >= ?", firstID(*l.Start))
	}
	if l.End != nil {
		q.where(true, "e.id < ?", firstID(l.End.Add(time.Millisecond)))
	}
	return q
}

// among applies the whole filter to the executions that chosen finds.
func (l *listing) among(ctx context.Context, chosen *search, limit int) ([]Execution, error) {
	q := &search{args: slices.Clone(chosen.args)}
	l.bound(q, "<", l.Before)
	q.where(true, "e.tenant = ?", l.scope.Tenant)
	q.where(l.scope.Principal != "", "e.principal = ?", l.scope.Principal)
	q.where(l.Principal != "", "e.principal = ?", l.Principal)
	q.where(l.Language != "", "e.language = ?", l.Language)
	q.where(l.EndUser != "", "e.end_user = ?", l.EndUser)
	q.where(l.Batch != uuid.Nil, "e.batch_id = ?", l.Batch)
	q.where(len(l.Labels) > 0, "e.labels @> ?", l.Labels)
	q.where(l.Start != nil, "e.create_time >= ?", l.Start)
	q.where(l.End != nil, "e.create_time < ?", l.End)
	// OFFSET keeps the filter out of the subquery, and coalesce keeps the joins outer, which fixes their order.
	if len(l.States) > 0 {
		q.conditions = append(q.conditions, "coalesce("+inStates(q, l.States)+", false)")
	}
	order := l.key() + " DESC"
	return find(ctx, l.store, q, `SELECT`+executionColumns+`, r.summary
		FROM (SELECT * FROM executions e WHERE `+chosen.all()+` ORDER BY `+order+` OFFSET 0) e`+executionJoins, order, limit, scanExecution)
}
