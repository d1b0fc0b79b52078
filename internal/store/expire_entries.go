package store

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sandq-dev/sandq/audit"
)

// An oldEntry is one that the walk has come to.
type oldEntry struct {
	Index     int64
	Time      pgtype.Timestamptz
	Execution uuid.UUID
	Type      string
	Body, MAC []byte
	// Due says that it is sealed and past its period, and Waits that its execution still has content or
	// ended within the period.
	Due, Held, Waits bool
}

const oldEntriesSQL = `
	SELECT a.index, a.time, a.execution_id, a.type, a.body, a.mac,
	       a.time < $3 AND a.index < coalesce((SELECT size FROM audit_seals WHERE log = $1), 0),
	       EXISTS (SELECT FROM holds h WHERE` + coversEntry + `) OR EXISTS (SELECT FROM holds h WHERE` + coversExecution + `),
	       e.id IS NOT NULL AND (e.removal IS NULL OR r.finish_time >= $3)
	FROM audit_entries a LEFT JOIN executions e ON e.id = a.execution_id LEFT JOIN results r ON r.id = e.id
	WHERE a.tenant = $1 AND a.index > $2 ORDER BY a.index LIMIT $4`

// expireEntries deletes the next old entries, and what is left of the executions that they end.
func (x *expiry) expireEntries(ctx context.Context, t *tx) (more bool, err error) {
	var found []oldEntry
	t.queue(oldEntriesSQL, x.tenant, x.entries.last, x.entriesBefore, audit.MaxListed).Query(intoSlice(&found, pgx.RowToStructByPos[oldEntry]))
	if err := t.flush(ctx); err != nil {
		return false, err
	}
	if end := slices.IndexFunc(found, func(e oldEntry) bool { return !e.Due }); end >= 0 {
		found = found[:end]
	}
	var indexes []int64
	var executions []uuid.UUID
	permanent := audit.Permanent()
	for _, e := range found {
		stays := e.Held || slices.Contains(permanent, e.Type)
		// One that was tampered with may only look old, and its expiry would hide that.
		row := audit.Row{Index: e.Index, Time: e.Time.Time, Type: []byte(e.Type), Execution: e.Execution, Body: e.Body, MAC: e.MAC}
		e.Waits = e.Waits || x.inspector.Inspect(x.tenant, &row) != nil
		x.entries.step(e.Index, !stays && e.Waits)
		if stays || e.Waits {
			continue
		}
		indexes = append(indexes, e.Index)
		if e.Type == (audit.Finished{}).Type() {
			executions = append(executions, e.Execution)
		}
	}
	if len(indexes) > 0 {
		t.deleteEntries(x.tenant, indexes)
		t.deleteExecutions(x.tenant, executions)
		t.append(x.tenant, uuid.Nil, audit.EntriesExpired{Before: x.entriesBefore.UTC(), Ranges: toRanges(indexes)})
	}
	return len(found) == audit.MaxListed, nil
}

func toRanges(sorted []int64) (ranges []audit.Range) {
	for _, index := range sorted {
		if last := len(ranges) - 1; last >= 0 && ranges[last].End == index {
			ranges[last].End++
		} else {
			ranges = append(ranges, audit.Range{Start: index, End: index + 1})
		}
	}
	return ranges
}

// Whatever in an entry is written like a commitment is looked for among the values, so that a new
// type of entry needs nothing here. The three types that every job has keep theirs in its own rows.
// The entries of a batch's cancel share one address, which goes with the batch.
const deleteEntriesSQL = `
	WITH gone AS (DELETE FROM audit_entries WHERE tenant = $1 AND index = ANY($2) RETURNING type, body)
	DELETE FROM audit_addresses WHERE tenant || '' = $1 AND commitment = ANY(ARRAY(
		SELECT ` + decodeCommitment + `
		FROM gone, regexp_matches(body, '":"([\w-]{43})"', 'g') AS found (texts), LATERAL (SELECT texts[1]) AS one (text)
		WHERE type <> ALL($3) AND NOT EXISTS (SELECT FROM batches WHERE cancelled_by ->> 'address' = text OFFSET 0)))`

// decodeCommitment reads the column "text" as audit.Commitment writes it.
const decodeCommitment = ` decode(translate(text, '-_', '+/') || '=', 'base64') `

func (t *tx) deleteEntries(tenant string, indexes []int64) {
	t.forgetEntries(tenant, indexes)
	t.queue(deleteEntriesSQL, tenant, indexes, []string{audit.Accepted{}.Type(), audit.Assigned{}.Type(), audit.Finished{}.Type()})
}

// deleteExecutions deletes what removeContent left.
func (t *tx) deleteExecutions(tenant string, ids []uuid.UUID) {
	used := t.use(tenant)
	var size int64
	t.queue(`DELETE FROM results WHERE id = ANY($1) RETURNING octet_length(summary)`, ids).Query(eachRow([]any{&size}, func() error {
		used.stored -= size
		return nil
	}))
	t.queue(`
		WITH gone AS (DELETE FROM executions WHERE id = ANY($1) RETURNING batch_id)
		UPDATE batches SET expired = true WHERE id = ANY(ARRAY(
			SELECT id FROM batches WHERE id = ANY(ARRAY(SELECT batch_id FROM gone)) AND NOT expired ORDER BY id FOR NO KEY UPDATE))`, ids)
}
