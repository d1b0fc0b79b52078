package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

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
	// Before is the last id of the previous page.
	Before uuid.UUID
}

// Executions lists executions, newest first, without their streams and files. Those of a batch go
// by position, which is the order of the batch's own index.
func (s *Store) Executions(ctx context.Context, scope Scope, f ExecutionFilter, limit int) ([]Execution, error) {
	q := &search{}
	q.where(true, "e.tenant = ?", scope.Tenant)
	q.where(scope.Principal != "", "e.principal = ?", scope.Principal)
	q.where(f.Principal != "", "e.principal = ?", f.Principal)
	q.where(f.Language != "", "e.language = ?", f.Language)
	q.where(f.EndUser != "", "e.end_user = ?", f.EndUser)
	order, before := "e.id DESC", "e.id < ?"
	if f.Batch != uuid.Nil {
		q.where(true, "e.batch_id = ?", f.Batch)
		order, before = "e.batch_index DESC", "e.batch_index < (SELECT batch_index FROM executions WHERE id = ?)"
	}
	q.where(f.Before != uuid.Nil, before, f.Before)
	// The bounds on ids find the place in an index, to the millisecond.
	if f.Start != nil {
		q.where(true, "e.id >= ?", firstID(*f.Start))
		q.where(true, "e.create_time >= ?", *f.Start)
	}
	if f.End != nil {
		q.where(true, "e.id < ?", firstID(f.End.Add(time.Millisecond)))
		q.where(true, "e.create_time < ?", *f.End)
	}
	if len(f.States) > 0 {
		q.conditions = append(q.conditions, inStates(q, f.States))
	}
	// A label often marks one run, which the planner takes to be spread over the table, so it would walk
	// all that came later. A page that is not among the next few is sought in the labels' index instead.
	window := strings.Join(q.conditions, " AND ")
	q.where(len(f.Labels) > 0, "e.labels @> ?", f.Labels)
	const selectFrom = `SELECT` + executionColumns + `, r.summary FROM` + executionTables
	if len(f.Labels) > 0 && len(f.States) == 0 && f.Batch == uuid.Nil {
		near := &search{slices.Clone(q.conditions), slices.Clone(q.args)}
		near.where(true, "e.id > (SELECT e.id FROM executions e WHERE "+window+" ORDER BY e.id DESC OFFSET ? LIMIT 1)", 100*limit)
		if found, err := find(ctx, s, near, selectFrom, order, limit, scanExecution); err != nil {
			return nil, fmt.Errorf("listing executions: %w", err)
		} else if len(found) == limit {
			return found, nil
		}
		order = "uuid_send(e.id) DESC" // The same order, which no index offers.
	}
	found, err := find(ctx, s, q, selectFrom, order, limit, scanExecution)
	if err != nil {
		return nil, fmt.Errorf("listing executions: %w", err)
	}
	return found, nil
}

func inStates(q *search, states []sandqv1.State) string {
	var either []string
	for _, state := range slices.Compact(slices.Sorted(slices.Values(states))) {
		switch state {
		case sandqv1.State_AWAITING_APPROVAL:
			// Spelt out so that the index of waiting jobs finds them, in order, however many others there are.
			either = append(either, "q.worker = '' AND q.tenant = e.tenant AND q.class = 0 AND q.lane = "+heldLane)
		case sandqv1.State_QUEUED:
			either = append(either, "q.worker = '' AND q.lane <> "+heldLane)
		case sandqv1.State_RUNNING:
			either = append(either, "q.worker <> ''")
		default:
			either = append(either, "r.state = "+q.arg(int16(state)))
		}
	}
	return "(" + strings.Join(either, " OR ") + ")"
}
