package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// A connection's row is counted among what its tenant stores, with this for its fixed part.
const connectionBytes = `100 + octet_length(destination) + octet_length(resolved)`

const insertConnectionsSQL = `
	INSERT INTO connections (execution_id, attempt, number, salt, destination, resolved)
	SELECT $1, $2, unnest($3::bigint[]), unnest($4::bytea[]), unnest($5::text[]), unnest($6::text[])
	ON CONFLICT DO NOTHING RETURNING array_position($3, number) - 1, salt, ` + connectionBytes

// RecordConnections appends an entry for each that is not recorded yet, if the attempt is current.
func (s *Store) RecordConnections(ctx context.Context, a *Attempt, connections []*fleetv1.Connection) error {
	err := s.transact(ctx, func(t *tx) error {
		var i int
		var salt []byte
		var size int64
		used := t.use(a.Tenant)
		t.during(a)
		t.expectEntries(a.Tenant)
		t.queue(insertConnectionsSQL, a.Execution, a.Number,
			column(connections, (*fleetv1.Connection).GetNumber),
			column(connections, func(*fleetv1.Connection) []byte { return new(audit.NewSalt())[:] }),
			column(connections, (*fleetv1.Connection).GetDestination),
			column(connections, (*fleetv1.Connection).GetResolved),
		).Query(eachRow([]any{&i, &salt, &size}, func() error {
			t.append(a.Tenant, a.Execution, connectionEvent(a.Number, connections[i], audit.Salt(salt)))
			used.stored += size
			return nil
		}))
		return nil
	})
	if err != nil {
		return fmt.Errorf("recording connections of %s: %w", a.Execution, err)
	}
	return nil
}

func connectionEvent(attempt int32, c *fleetv1.Connection, salt audit.Salt) audit.Event {
	destination := salt.Opening("destination").Commit(audit.Text(c.GetDestination()))
	resolved := salt.Opening("resolved").Commit(audit.Text(c.GetResolved()))
	if c.GetRefusal() == fleetv1.Connection_REFUSAL_UNSPECIFIED {
		return audit.ConnectionAllowed{Attempt: attempt, Number: c.GetNumber(), Destination: destination, Resolved: resolved}
	}
	return audit.ConnectionRefused{
		Attempt: attempt, Number: c.GetNumber(), Refusal: c.GetRefusal().String(), Count: c.GetCount(), Destination: destination, Resolved: resolved,
	}
}

func (t *tx) forgetConnections(tenant string, executions []uuid.UUID) {
	t.queue(`
		WITH gone AS (DELETE FROM connections WHERE execution_id = ANY($1) RETURNING `+connectionBytes+` AS bytes)
		SELECT coalesce(sum(bytes), 0) FROM gone`, executions).QueryRow(t.freed(tenant))
}

const discloseConnectionsSQL = `
	SELECT n - 1, c.salt, coalesce(destination, ''), coalesce(resolved, '')
	FROM unnest($1::uuid[], $2::integer[], $3::bigint[]) WITH ORDINALITY AS asked (execution_id, attempt, number, n)
	LEFT JOIN LATERAL (
		SELECT salt, destination, resolved FROM connections
		WHERE (execution_id, attempt, number) = (asked.execution_id, asked.attempt, asked.number)
			AND (SELECT tenant FROM executions WHERE id = asked.execution_id) = $4 OFFSET 0
	) c ON true`

// discloseConnections gives the entries of connections their Members.
func (s *Store) discloseConnections(ctx context.Context, tenant string, page []*AuditRecord) error {
	var records []*AuditRecord
	var attempts []int32
	var numbers []int64
	for _, r := range page {
		var event audit.ConnectionRefused // It has all the members of the other.
		if (r.Type == event.Type() || r.Type == audit.ConnectionAllowed{}.Type()) && json.Unmarshal(r.Body, &event) == nil {
			records, attempts, numbers = append(records, r), append(attempts, event.Attempt), append(numbers, event.Number)
		}
	}
	if len(records) == 0 {
		return nil
	}
	var i int
	var salt []byte
	var texts [2]string
	executions := column(records, func(r *AuditRecord) uuid.UUID { return r.Execution })
	rows, _ := s.pool.Query(ctx, discloseConnectionsSQL, executions, attempts, numbers, tenant)
	_, err := pgx.ForEachRow(rows, []any{&i, &salt, &texts[0], &texts[1]}, func() error {
		for place, name := range []string{"destination", "resolved"} {
			if commitment, found := records[i].commitment(name); found {
				records[i].Members = append(records[i].Members, textMember(texts[place]).opened(name, commitment, salt))
			}
		}
		return nil
	})
	return err
}
