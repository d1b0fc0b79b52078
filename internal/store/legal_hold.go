package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Every removal compares each row with each hold.
const maxHolds = 1000

// What a hold h covers. Statements that use these come after lockRetention.
const (
	// An execution e with its result r. Whose it was is unknown if its content went before the hold
	// was placed, so it may be the end user's or have had the labels, and its entries are kept.
	coversExecution = ` h.tenant = e.tenant
		AND (h.executions IS NULL OR e.id = ANY(h.executions))
		AND (h.principal IS NULL OR h.principal = e.principal)
		AND (h.start_time IS NULL OR r.finish_time IS NULL OR r.finish_time >= h.start_time)
		AND (h.end_time IS NULL OR e.create_time < h.end_time)
		AND ((h.end_user IS NULL OR h.end_user = e.end_user) AND (h.labels IS NULL OR e.labels @> h.labels)
			OR (SELECT entry FROM removals WHERE id = e.removal) < h.entry) `

	// An upload u.
	coversUpload = ` h.tenant = u.tenant AND` + broadHold + `AND (h.principal IS NULL OR h.principal = u.principal)
		AND tstzrange(h.start_time, h.end_time) @> u.create_time `

	// An entry a, whether or not the execution that it is about is still there.
	coversEntry = ` h.tenant = a.tenant AND h.subject IS NULL
		AND (h.executions IS NULL OR a.execution_id = ANY(h.executions))
		AND tstzrange(h.start_time, h.end_time) @> a.time
		AND (h.principal IS NULL OR h.principal = a.body::json -> 'by' ->> 'principal') `

	broadHold       = ` h.executions IS NULL AND h.subject IS NULL `
	wholeTenantHold = broadHold + `AND num_nonnulls(h.principal, h.start_time, h.end_time) = 0 `
)

// A party is whom a hold, an erasure or a search is about.
type party struct {
	EndUser string            `json:"end_user,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
}

func (s party) empty() bool { return s.EndUser == "" && len(s.Labels) == 0 }

// CreateHold places a legal hold on a checked scope, whose execution ids are given apart.
func (s *Store) CreateHold(ctx context.Context, by Actor, scope *sandqv1.HoldScope, executions []uuid.UUID, reason string) (*sandqv1.Hold, error) {
	id, about := NewID(), party{scope.GetEndUser(), scope.GetLabels()}
	err := s.transact(ctx, func(t *tx) error {
		t.lockRetention(by.Tenant)
		t.requireExecutions(by.Tenant, executions)
		t.queue(`SELECT FROM holds WHERE tenant = $1 HAVING count(*) >= $2`, by.Tenant, maxHolds).
			Query(eachRow(nil, func() error { return ErrTooManyHolds }))
		if name := scope.GetPrincipal(); name != "" {
			t.queue(`SELECT WHERE NOT EXISTS (SELECT FROM principals WHERE tenant = $1 AND name = $2)`, by.Tenant, name).
				Query(eachRow(nil, func() error { return fmt.Errorf("principal %q: %w", name, ErrNotFound) }))
		}
		event := audit.HoldCreated{
			By: t.actor(by.Tenant, by), Hold: id, Executions: executions, Principal: scope.GetPrincipal(),
			StartTime: timeOrZero(scope.GetStartTime()), EndTime: timeOrZero(scope.GetEndTime()),
			Reason: t.conceal(by.Tenant, "reason", reason),
		}
		var commitment []byte
		if !about.empty() {
			text, err := json.Marshal(about)
			if err != nil {
				return err
			}
			event.Subject = t.conceal(by.Tenant, "subject", string(text))
			commitment = event.Subject[:]
		}
		t.appendThen(by.Tenant, event, func(index int64) {
			t.queue(`
				INSERT INTO holds (id, entry, tenant, executions, principal, end_user, labels, start_time, end_time, creator, reason, subject)
				VALUES ($1, $2, $3, nullif($4::uuid[], '{}'), nullif($5, ''), nullif($6, ''), nullif($7::jsonb, '{}'), $8, $9, $10, $11, $12)`,
				id, index, by.Tenant, executions, scope.GetPrincipal(), about.EndUser, about.Labels,
				timeOrNull(scope.GetStartTime()), timeOrNull(scope.GetEndTime()), by.Principal, reason, commitment)
		})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("placing a hold: %w", err)
	}
	return &sandqv1.Hold{Id: id.String(), Scope: scope, Reason: reason, Creator: by.Principal, CreateTime: timestamppb.New(CreateTime(id))}, nil
}

// requireExecutions keeps a mistyped id from passing for one that needed nothing done.
func (t *tx) requireExecutions(tenant string, ids []uuid.UUID) {
	var id uuid.UUID
	t.queue(`
		SELECT id FROM unnest($2::uuid[]) AS asked (id)
		WHERE (SELECT tenant FROM executions e WHERE e.id = asked.id) IS DISTINCT FROM $1 LIMIT 1`, tenant, ids,
	).Query(eachRow([]any{&id}, func() error { return fmt.Errorf("execution %s: %w", id, ErrNotFound) }))
}

const holdColumns = ` id, executions::text[], coalesce(principal, ''), coalesce(end_user, ''), labels, start_time, end_time, creator, reason,` + wholeTenantHold

func scanHold(row pgx.CollectableRow) (*sandqv1.Hold, error) {
	scope := &sandqv1.HoldScope{}
	hold := &sandqv1.Hold{Scope: scope}
	var id uuid.UUID
	var start, end *time.Time
	err := row.Scan(&id, &scope.ExecutionIds, &scope.Principal, &scope.EndUser, &scope.Labels, &start, &end,
		&hold.Creator, &hold.Reason, &scope.WholeTenant)
	hold.Id, hold.CreateTime = id.String(), timestamppb.New(CreateTime(id))
	scope.StartTime, scope.EndTime = optionalTimestamp(start), optionalTimestamp(end)
	return hold, err
}

// Holds lists a tenant's legal holds, oldest first.
func (s *Store) Holds(ctx context.Context, tenant string) ([]*sandqv1.Hold, error) {
	rows, _ := s.pool.Query(ctx, `SELECT`+holdColumns+`FROM holds h WHERE tenant = $1 ORDER BY id`, tenant)
	holds, err := pgx.CollectRows(rows, scanHold)
	if err != nil {
		return nil, fmt.Errorf("listing holds: %w", err)
	}
	return holds, nil
}

// ReleaseHold ends a legal hold.
func (s *Store) ReleaseHold(ctx context.Context, by Actor, id uuid.UUID, reason string) (hold *sandqv1.Hold, err error) {
	err = s.transact(ctx, func(t *tx) error {
		t.lockRetention(by.Tenant)
		t.queue(`DELETE FROM holds h WHERE id = $1 AND tenant = $2 RETURNING`+holdColumns, id, by.Tenant).Query(func(rows pgx.Rows) (err error) {
			hold, err = pgx.CollectOneRow(rows, scanHold)
			return noRows(err, ErrNotFound)
		})
		t.restartExpiry(by.Tenant)
		t.append(by.Tenant, uuid.Nil, audit.HoldReleased{By: t.actor(by.Tenant, by), Hold: id, Reason: t.conceal(by.Tenant, "reason", reason)})
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("hold %s: %w", id, err)
	}
	return hold, nil
}

// refuseHeldWork fails the transaction with ErrHeld if a hold covers an execution, or everything.
func (t *tx) refuseHeldWork(tenant string, execution uuid.UUID) {
	t.lockRetention(tenant)
	t.queue(`
		SELECT FROM holds h LEFT JOIN executions e ON e.id = $2 LEFT JOIN results r ON r.id = $2
		WHERE h.tenant = $1 AND (`+wholeTenantHold+`OR`+coversExecution+`) LIMIT 1`, tenant, execution,
	).Query(eachRow(nil, func() error { return ErrHeld }))
}
