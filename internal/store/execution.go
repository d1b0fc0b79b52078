package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// An Execution is one as it stands.
type Execution struct {
	// Head is all of it but the result.
	Head *sandqv1.Execution
	// Outcome is nil until it has ended.
	Outcome *fleetv1.Outcome
	// Saves tells whether it has checkpoints, or may yet have. Only Store.Execution sets it.
	Saves bool
}

// What scanExecution reads, but for the outcome, which each query adds as it needs it.
const (
	executionColumns = `
		e.id, e.language, e.labels, e.principal, e.end_user, e.limits, e.batch_id, e.batch_index,
		coalesce(r.attempt, q.attempt, 0), coalesce(r.worker, q.worker, ''), r.finish_time, e.removal, e.runtime,
		e.session_id, e.policy, coalesce(q.lane = ` + heldLane + `, false),
		CASE WHEN e.flagged THEN e.spec END, CASE WHEN e.flagged THEN ` + approvalColumn + ` END`
	executionJoins  = ` LEFT JOIN results r ON r.id = e.id LEFT JOIN queue q ON q.id = e.id `
	executionTables = ` executions e` + executionJoins
)

func scanExecution(row pgx.CollectableRow) (Execution, error) { return scanExecutionAnd(row) }

func scanExecutionAnd(row pgx.CollectableRow, more ...any) (Execution, error) {
	head := &sandqv1.Execution{State: sandqv1.State_QUEUED}
	var id, batch, removal, session uuid.UUID
	var limits, outcome, flaggedSpec, approval []byte
	var held bool
	var finishTime *time.Time
	err := row.Scan(append([]any{&id, &head.Language, &head.Labels, &head.Principal, &head.EndUser, &limits, &batch, &head.BatchIndex,
		&head.Attempt, &head.Worker, &finishTime, &removal, &head.Runtime,
		&session, &head.PolicyVersion, &held, &flaggedSpec, &approval, &outcome}, more...)...)
	if err != nil {
		return Execution{}, err
	}
	head.Id, head.CreateTime, head.Limits = id.String(), timestamppb.New(CreateTime(id)), &sandqv1.Limits{}
	head.Runtime = cmp.Or(head.GetRuntime(), head.GetLanguage())
	if batch != uuid.Nil {
		head.BatchId = batch.String()
	}
	if session != uuid.Nil {
		head.SessionId = session.String()
	}
	// Damage is for a check to report, and must not stop every listing.
	if spec := new(fleetv1.Spec); len(flaggedSpec) > 0 && proto.Unmarshal(flaggedSpec, spec) == nil {
		head.Findings = spec.GetFindings()
	}
	if head.Approval, err = readApproval(approval); err != nil {
		return Execution{}, err
	}
	e := Execution{Head: head}
	switch {
	case finishTime != nil:
		e.Outcome = &fleetv1.Outcome{}
		err = proto.Unmarshal(outcome, e.Outcome)
		head.State, head.FinishTime = e.Outcome.GetState(), timestamppb.New(*finishTime)
		if removal != uuid.Nil {
			head.EraseTime = timestamppb.New(CreateTime(removal))
			e.Outcome.Message = "its code, input and output were erased, or expired, at " + CreateTime(removal).UTC().Format(time.RFC3339)
		}
	case head.Worker != "":
		head.State = sandqv1.State_RUNNING
	case held:
		head.State = sandqv1.State_AWAITING_APPROVAL
	}
	return e, errors.Join(err, proto.Unmarshal(limits, head.Limits))
}

// The planner is kept off the tenant's index, which it might think as good as the primary key
// while the table is small.
const executionInScope = ` e.id = $1 AND e.tenant || '' = $2 AND $3 IN ('', e.principal) `

const executionSQL = `
	SELECT` + executionColumns + `, r.summary || r.output,
		CASE WHEN q.id IS NULL THEN EXISTS (SELECT FROM snapshots WHERE execution_id = $1)
		ELSE EXISTS (SELECT FROM pins WHERE execution_id = $1) END
	FROM` + executionTables + `WHERE` + executionInScope

// Execution reads one execution.
func (s *Store) Execution(ctx context.Context, scope Scope, id uuid.UUID) (Execution, error) {
	var saves bool
	rows, _ := s.pool.Query(ctx, executionSQL, id, scope.Tenant, scope.Principal)
	e, err := pgx.CollectOneRow(rows, func(row pgx.CollectableRow) (Execution, error) { return scanExecutionAnd(row, &saves) })
	e.Saves = saves
	if err != nil {
		return Execution{}, fmt.Errorf("execution %s: %w", id, noRows(err, ErrNotFound))
	}
	return e, nil
}

// Ended tells which of some executions have a result.
func (s *Store) Ended(ctx context.Context, ids []uuid.UUID) ([]uuid.UUID, error) {
	rows, _ := s.pool.Query(ctx, `SELECT id FROM results WHERE id = ANY($1)`, ids)
	ended, err := pgx.CollectRows(rows, pgx.RowTo[uuid.UUID])
	if err != nil {
		return nil, fmt.Errorf("looking for results: %w", err)
	}
	return ended, nil
}
