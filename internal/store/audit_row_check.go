package store

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const executionsPerCheck = 256

// One statement reads rows with their entries, so what is erased or expires meanwhile is no fault.
const executionRowsSQL = `
	SELECT e.id, e.create_time, e.batch_id, e.batch_index, e.language, e.runtime, e.end_user, e.labels, e.salt, e.limits, e.spec,
	       e.session_id, e.policy, e.flagged,
	       r.id IS NOT NULL, coalesce(r.attempt, 0), coalesce(r.worker, ''), r.summary || r.output,
	       r.finish_time IS NOT DISTINCT FROM found.finish_time, r.batch_id IS NOT DISTINCT FROM e.batch_id, found.submission, found.assignment, found.result
	FROM (
		SELECT * FROM executions
		WHERE tenant = $1 AND id >= coalesce($2::uuid, '00000000-0000-0000-0000-000000000000') AND id IS DISTINCT FROM $2 ORDER BY id LIMIT $3
	) e
	LEFT JOIN LATERAL (SELECT * FROM results WHERE id = e.id OFFSET 0) r ON true,
	LATERAL (
		SELECT min(body) FILTER (WHERE type = ANY($4)) AS submission, (array_agg(body ORDER BY index DESC) FILTER (WHERE type = $6))[1] AS assignment,
		       min(body) FILTER (WHERE type = $5) AS result, min(time) FILTER (WHERE type = $5) AS finish_time
		FROM audit_entries WHERE execution_id = e.id AND tenant || '' = $1
	) found
	ORDER BY e.id`

// executionRows is an execution as the API would show it, with the entries that begin and end it.
type executionRows struct {
	job                                 Submission
	ending                              Ending
	created                             pgtype.Timestamptz
	runtime                             string
	session                             uuid.UUID
	policy                              int32
	flagged                             bool
	labels, salt, limits, spec, outcome []byte
	ended, sameTime, sameBatch          bool
	submission, assignment, result      []byte
}

// CheckExecutions reports each execution whose rows say what its entries do not. It takes those on
// trust, and leaves it to the caller to open their commitments. report must not use the database.
func (s *Store) CheckExecutions(ctx context.Context, tenant string, report func(id uuid.UUID, problem string)) error {
	for after := uuid.Nil; ; {
		var x executionRows
		job, end := &x.job, &x.ending
		rows, _ := s.pool.Query(ctx, executionRowsSQL, tenant, after, executionsPerCheck,
			[]string{audit.Accepted{}.Type(), audit.Refused{}.Type()}, audit.Finished{}.Type(), audit.Assigned{}.Type())
		read, err := pgx.ForEachRow(rows, []any{
			&job.ID, &x.created, &job.Position.Batch, &job.Position.Index, &job.Language, &x.runtime, &job.EndUser, &x.labels, &x.salt, &x.limits, &x.spec,
			&x.session, &x.policy, &x.flagged,
			&x.ended, &end.Attempt, &end.Worker, &x.outcome, &x.sameTime, &x.sameBatch, &x.submission, &x.assignment, &x.result,
		}, func() error {
			if problem := x.problem(); problem != "" {
				report(job.ID, problem)
			}
			after, x = job.ID, executionRows{}
			return nil
		})
		if err != nil {
			return fmt.Errorf("checking executions: %w", err)
		}
		if read.RowsAffected() < executionsPerCheck {
			return nil
		}
	}
}

func (x *executionRows) erased() bool { return len(x.salt) == 0 }

func (x *executionRows) problem() string {
	limits := &sandqv1.Limits{}
	x.job.Spec, x.ending.Outcome = &fleetv1.Spec{}, &fleetv1.Outcome{}
	copy(x.job.salt[:], x.salt)
	switch {
	case x.submission == nil && (!x.erased() || !x.ended): // Once its content has gone, that entry may expire first.
		return "is stored, but no entry records its submission"
	case x.result == nil && x.ended:
		return "has a result that no entry records"
	case proto.Unmarshal(x.spec, x.job.Spec) != nil, proto.Unmarshal(x.limits, limits) != nil,
		proto.Unmarshal(x.outcome, x.ending.Outcome) != nil, x.labels != nil && json.Unmarshal(x.labels, &x.job.Labels) != nil:
		return "cannot be read"
	}
	if member := x.submissionDiffers(limits); member != "" {
		return "differs from the entry of its submission in its " + member
	}
	if member := x.resultDiffers(); member != "" {
		return "differs from the entry of its result in its " + member
	}
	if x.runtimeDiffers() {
		return "differs from the entry of its last assignment in its runtime_digest"
	}
	return ""
}

// A job that ended while it waited has no worker, and ran on nothing.
func (x *executionRows) runtimeDiffers() bool {
	var stated audit.Assigned
	if x.ending.Worker != "" && json.Unmarshal(x.assignment, &stated) != nil {
		return false // That entry may expire before the result's.
	}
	return x.ending.Outcome.GetRuntimeDigest() != stated.Runtime
}

func (x *executionRows) submissionDiffers(limits *sandqv1.Limits) string {
	// The actor is checked with the search columns and the commitments.
	var stated audit.Accepted // A refusal has some of its members, and no others.
	switch {
	case json.Unmarshal(x.submission, &stated) != nil:
		return ""
	case !x.created.Time.Equal(CreateTime(x.job.ID)):
		return "time"
	case auditLimits(limits) != stated.Limits:
		return "limits"
	case x.runtime != stated.RuntimeName:
		return "runtime"
	case x.policy != stated.PolicyVersion:
		return "policy_version"
	case x.flagged != (stated.Findings != audit.Commitment{}):
		return "findings"
	case stated.IdleSeconds == 0 && x.session != stated.Session, stated.IdleSeconds > 0 && x.session != x.job.ID:
		return "session"
	case x.erased():
		x.job.Spec.Limits = limits
	}
	stored := acceptedEvent(&x.job)
	stored.By = stated.By
	return differingMember(stated, stored, x.erased(), true)
}

func (x *executionRows) resultDiffers() string {
	var stated audit.Finished
	switch {
	case !x.ended || json.Unmarshal(x.result, &stated) != nil:
		return ""
	case !x.sameTime:
		return "time"
	case !x.sameBatch:
		return "batch"
	}
	return differingMember(stated, finishedEvent(&x.ending, x.job.salt), x.erased(), false)
}

// differingMember names a member in which an event made from the rows is not the one in the log. Of
// commitments it looks only for values that should not be there. partial lets the rows lack a plain
// value, since they do not keep all that a submission states.
func differingMember[E audit.Event](stated, stored E, erased, partial bool) string {
	for field, want := range reflect.ValueOf(stated).Fields() {
		got := reflect.ValueOf(stored).FieldByIndex(field.Index)
		same := reflect.DeepEqual(want.Interface(), got.Interface())
		if field.Type == reflect.TypeFor[audit.Commitment]() {
			same = got.IsZero() || !want.IsZero() && !erased
		} else if partial && field.Type.Kind() != reflect.Struct {
			same = same || got.IsZero()
		}
		if !same {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			return name
		}
	}
	return ""
}
