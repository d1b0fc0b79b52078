package store

import (
	"context"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A subject is what can be asked about the execution that an entry concerns. Once its content is
// erased, only the first three fields are left.
type subject struct {
	principal, language string
	// state is unspecified until it has ended.
	state   sandqv1.State
	endUser string
	labels  map[string]string
	// code is nil unless it was asked for and is stored.
	code *audit.Digest
}

const subjectsSQL = `
	SELECT id, principal, language, coalesce((SELECT state FROM results r WHERE r.id = e.id), 0), end_user, labels, CASE WHEN $3 THEN spec END
	FROM executions e WHERE id = ANY($2) AND tenant || '' = $1`

// describe gives records their subjects. seeCode, unless nil, is shown each one's code in passing,
// since that of a whole page may not fit in memory. It must not use the database.
func (s *Store) describe(ctx context.Context, tenant string, records []*AuditRecord, seeCode func(audit.Digest, *fleetv1.Content)) error {
	var ids []uuid.UUID
	for _, r := range records {
		if r.Execution != uuid.Nil {
			ids = append(ids, r.Execution)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	subjects := make(map[uuid.UUID]*subject, len(ids))
	var (
		id      uuid.UUID
		row     subject
		state   int16
		encoded []byte
	)
	rows, _ := s.pool.Query(ctx, subjectsSQL, tenant, ids, seeCode != nil)
	targets := []any{&id, &row.principal, &row.language, &state, &row.endUser, &row.labels, &encoded}
	_, err := pgx.ForEachRow(rows, targets, func() error {
		row.state = sandqv1.State(state)
		// Damage is for a check of the commitments to report, and must not stop every search.
		if spec := new(fleetv1.Spec); len(encoded) > 0 && proto.Unmarshal(encoded, spec) == nil {
			row.code = new(contentDigest(spec.GetCode()))
			seeCode(*row.code, spec.GetCode())
		}
		subjects[id], row = new(row), subject{}
		return nil
	})
	for _, r := range records {
		r.subject = subjects[r.Execution]
	}
	return err
}

// A term is one thing that is true of an entry, and that a filter can ask for.
type term struct{ field, value string }

// stillOpen stands in for a state that is not known yet.
var stillOpen = stateTerm(sandqv1.State_STATE_UNSPECIFIED)

func stateTerm(state sandqv1.State) term { return term{"state", state.String()} }
func labelTerm(name, value string) term  { return term{"label:" + name, value} }

// terms appends all that is true of a record. The index and the exact test both go by it.
func (r *AuditRecord) terms(terms []term) []term {
	terms = append(terms, term{"type", r.Type})
	if actor := r.actor(); actor != "" {
		terms = append(terms, term{"principal", actor})
	}
	u := r.subject
	if u == nil {
		return terms
	}
	terms = append(terms, term{"principal", u.principal}, term{"language", u.language}, stateTerm(u.state))
	if u.endUser != "" {
		terms = append(terms, term{"end_user", u.endUser})
	}
	if u.code != nil {
		terms = append(terms, term{"code", string(u.code[:])})
	}
	for name, value := range u.labels {
		terms = append(terms, labelTerm(name, value))
	}
	return terms
}
