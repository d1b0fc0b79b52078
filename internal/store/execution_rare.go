package store

import (
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// These are left out of the indexes executions_by_rare_language and results_by_rare_state.
var (
	commonLanguages = []string{"python", "javascript", "bash"}
	commonStates    = []sandqv1.State{sandqv1.State_SUCCEEDED, sandqv1.State_FAILED}
)

// candidates finds ids that include every match, if an index can narrow those to a stride or fewer.
// Some may be another tenant's, since to pass over those would take unbounded time.
func (l *listing) candidates(ctx context.Context) (ids []uuid.UUID, few bool, err error) {
	for _, source := range []func(*search) string{l.byState, l.byLanguage, l.byLabel} {
		q := &search{conditions: []string{"true"}}
		if sql := source(q); sql != "" {
			ids, err = find(ctx, l.store, q, `SELECT id FROM (`+sql+`) found`, "", l.stride+1, pgx.RowTo[uuid.UUID])
			if err != nil || len(ids) <= l.stride {
				return ids, true, err
			}
		}
	}
	return nil, false, nil
}

func (l *listing) byState(q *search) string {
	var each []string
	for _, state := range distinct(l.States) {
		switch {
		case slices.Contains(commonStates, state):
			return ""
		case state < sandqv1.State_SUCCEEDED:
			each = append(each, `SELECT id FROM queue q WHERE q.tenant = `+q.arg(l.scope.Tenant)+` AND `+inState(q, state))
		default:
			each = append(each, `SELECT id FROM results r WHERE `+inState(q, state))
		}
	}
	return strings.Join(each, " UNION ALL ")
}

func (l *listing) byLanguage(q *search) string {
	if l.Language == "" || slices.Contains(commonLanguages, l.Language) {
		return ""
	}
	return `SELECT id FROM executions WHERE tenant = ` + q.arg(l.scope.Tenant) + ` AND language = ` + q.arg(l.Language)
}

func (l *listing) byLabel(q *search) string {
	if len(l.Labels) == 0 {
		return ""
	}
	return `SELECT id FROM executions WHERE labels @> ` + q.arg(l.Labels)
}

func distinct(states []sandqv1.State) []sandqv1.State {
	return slices.Compact(slices.Sorted(slices.Values(states)))
}

func inStates(q *search, states []sandqv1.State) string {
	return strings.Join(column(distinct(states), func(state sandqv1.State) string { return inState(q, state) }), " OR ")
}

// inState is a condition on q, a row of the queue, or on r, a result.
func inState(q *search, state sandqv1.State) string {
	switch state {
	case sandqv1.State_AWAITING_APPROVAL:
		return "q.worker = '' AND q.lane = " + heldLane
	case sandqv1.State_QUEUED:
		return "q.worker = '' AND q.lane <> " + heldLane
	case sandqv1.State_RUNNING:
		return "q.worker <> ''"
	default:
		return "r.state = " + q.arg(int16(state))
	}
}
