package store

import (
	"context"
	"encoding/json"

	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/audit"
)

// A value does not say whose entry it is in, so any principal's hold on its time keeps it.
const mentionsSQL = `
	SELECT commitment, address, EXISTS (
		SELECT FROM holds h
		WHERE h.tenant = v.tenant AND (h.subject = v.commitment OR` + broadHold + `AND tstzrange(h.start_time, h.end_time) @> v.create_time))
	FROM audit_addresses v WHERE tenant = $1 AND commitment > $2 AND address LIKE '{%' ORDER BY commitment LIMIT $3`

// mentions erases what opens the recorded searches and holds that named the erasure's subject.
func (e *eraser) mentions(ctx context.Context) error {
	about := party{e.EndUser, e.Labels}
	if len(e.Executions) > 0 {
		// Only some of the subject's executions are meant, so the subject is not being forgotten.
		return nil
	}
	type value struct {
		Commitment []byte
		Text       string
		Held       bool
	}
	for after := []byte{}; ; {
		var values []value
		err := e.store.transact(ctx, func(t *tx) error {
			t.lockRetention(e.by.Tenant)
			t.queue(mentionsSQL, e.by.Tenant, after, audit.MaxListed).Query(intoSlice(&values, pgx.RowToStructByPos[value]))
			if err := t.flush(ctx); err != nil {
				return err
			}
			var erased [][]byte
			for _, v := range values {
				var parsed any
				switch {
				case json.Unmarshal([]byte(v.Text), &parsed) != nil || !about.namedIn(parsed):
				case v.Held:
					e.report.HeldMentions++
				default:
					e.report.Mentions++
					erased = append(erased, v.Commitment)
				}
			}
			if len(erased) > 0 && !e.DryRun {
				removal := e.record(t, nil, column(erased, func(c []byte) audit.Commitment { return audit.Commitment(c) }))
				t.queue(`UPDATE audit_addresses SET salt = '', address = '', removal = $2 WHERE commitment = ANY($1)`, erased, removal)
			}
			return nil
		})
		if err != nil || len(values) < audit.MaxListed {
			return err
		}
		after = values[len(values)-1].Commitment
	}
}

// namedIn tells whether a JSON value is, or holds, an object with all that the subject has.
func (s party) namedIn(value any) bool {
	object, _ := value.(map[string]any)
	labels, _ := object["labels"].(map[string]any)
	named := s.EndUser == "" || object["end_user"] == s.EndUser
	for name, text := range s.Labels {
		named = named && labels[name] == text
	}
	for _, member := range object {
		named = named || s.namedIn(member)
	}
	return named
}
