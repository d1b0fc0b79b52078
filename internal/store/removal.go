package store

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// recordRemoval appends the entry that accounts for lost content, and returns the id by which the
// rows that lost it name that entry.
func (t *tx) recordRemoval(tenant string, event audit.Event) uuid.UUID {
	id := NewID()
	t.appendThen(tenant, event, func(index int64) { t.queue(`INSERT INTO removals (id, entry) VALUES ($1, $2)`, id, index) })
	return id
}

// removeContent takes from ended executions all that their callers and jobs wrote, and the salts
// that tie it to the log. What is left says no more than their entries do, and lets a reader be told
// what happened. The caller has locked the tenant's retention and looked for holds.
//
// Erasure and expiry both come here, so this is the one place to name a table that holds content.
func (t *tx) removeContent(ctx context.Context, tenant string, ids []uuid.UUID, removal uuid.UUID) error {
	if len(ids) == 0 {
		return nil
	}
	var row struct {
		id      uuid.UUID
		labels  map[string]string
		summary []byte
		size    int64
	}
	var reworded []uuid.UUID
	var summaries [][]byte
	used := t.use(tenant)
	t.queue(`
		SELECT e.id, e.labels, r.summary, octet_length(e.spec) + octet_length(r.output)
		FROM executions e JOIN results r ON r.id = e.id WHERE e.id = ANY($1)`, ids,
	).Query(eachRow([]any{&row.id, &row.labels, &row.summary, &row.size}, func() error {
		summary, err := withoutText(row.summary)
		if err != nil {
			return fmt.Errorf("reading the result of %s: %w", row.id, err)
		}
		reworded, summaries = append(reworded, row.id), append(summaries, summary)
		used.stored -= row.size + int64(len(row.summary)-len(summary))
		if len(row.labels) == 0 {
			return nil
		}
		// They were counted as they were sent, and Postgres has rewritten them.
		labels, err := json.Marshal(row.labels)
		used.stored -= int64(len(labels))
		row.labels = nil
		return err
	}))
	t.forgetAttempts(tenant, ids)
	t.forgetScreening(ids)
	t.forgetIndexed(tenant, ids)
	if err := t.flush(ctx); err != nil {
		return err
	}
	t.queue(`
		UPDATE executions
		SET salt = '', spec = '', labels = NULL, end_user = '', address = '', request_id = NULL, request_hash = NULL, removal = $2
		WHERE id = ANY($1)`, ids, removal)
	t.queue(`
		UPDATE results r SET output = '', summary = kept.summary
		FROM unnest($1::uuid[], $2::bytea[]) AS kept (id, summary) WHERE r.id = kept.id`, reworded, summaries)
	t.release(ids...)
	return nil
}

func withoutText(summary []byte) ([]byte, error) {
	o := &fleetv1.Outcome{}
	if err := proto.Unmarshal(summary, o); err != nil {
		return nil, err
	}
	return marshal(o.Figures())
}

// A candidate is an execution that still has its content.
type candidate struct {
	ID uuid.UUID
	// Hold is one that covers it, if any does.
	Hold  uuid.UUID
	Ended bool
}

// candidatesSQL reads candidates, given a condition on e and one on r that counts as having ended.
func candidatesSQL(chosen, ended string) string {
	return `
		SELECT e.id, (SELECT h.id FROM holds h WHERE` + coversExecution + `LIMIT 1), coalesce(` + ended + `, false)
		FROM executions e LEFT JOIN results r ON r.id = e.id WHERE e.removal IS NULL AND ` + chosen
}

var scanCandidate = pgx.RowToStructByPos[candidate]
