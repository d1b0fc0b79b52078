package store

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/audit"
)

// A logHead is where a log's next entry goes, and what its tenant uses.
type logHead struct {
	size int64
	// now is by Postgres's clock, so that no single machine's can drag a log into the future.
	now time.Time
	allowance
}

// append adds an entry to a tenant's log. The entry is committed with the transaction's changes,
// or neither is. execution is uuid.Nil for an event that concerns none.
func (t *tx) append(tenant string, execution uuid.UUID, event audit.Event) {
	t.expectEntries(tenant)
	t.entries = append(t.entries, audit.Entry{Log: tenant, Execution: execution, Event: event})
}

// expectEntries announces that a callback may append to a tenant's log. That saves a round trip,
// and keeps the order of locks.
func (t *tx) expectEntries(tenant string) {
	want(t.logs, tenant)
}

const lockLogsSQL = `
	SELECT tenant, size, greatest(last_time, clock_timestamp()),` + allowanceColumns + `
	FROM audit_logs WHERE tenant = ANY($1) ORDER BY tenant FOR NO KEY UPDATE`

func (t *tx) lockLogs() {
	tenants := unlocked(t.logs)
	if len(tenants) == 0 {
		return
	}
	t.queue(lockLogsSQL, tenants).Query(func(rows pgx.Rows) error {
		var tenant string
		var head logHead
		found, err := pgx.ForEachRow(rows, append([]any{&tenant, &head.size, &head.now}, head.targets()...), func() error {
			t.logs[tenant] = new(head)
			return nil
		})
		if err == nil && found.RowsAffected() != int64(len(tenants)) {
			return fmt.Errorf("an audit log is missing among those of %q", tenants)
		}
		return err
	})
}

const appendSQL = `
	WITH heads AS (
		UPDATE audit_logs
		SET size = ($2::bigint[])[array_position($1, tenant)],
		    last_time = ($3::timestamptz[])[array_position($1, tenant)],
		    running = ($11::bigint[])[array_position($1, tenant)],
		    queued = ($12::bigint[])[array_position($1, tenant)],
		    stored = ($13::bigint[])[array_position($1, tenant)]
		WHERE tenant = ANY($1::text[])
	)
	INSERT INTO audit_entries (tenant, index, time, type, execution_id, body, mac)
	SELECT unnest($4::text[]), unnest($5::bigint[]), unnest($6::timestamptz[]), unnest($7::text[]),
	       unnest($8::uuid[]), unnest($9::text[]), unnest($10::bytea[])`

func (t *tx) writeEntries() error {
	if len(t.entries)+len(t.added) == 0 {
		return nil
	}
	bodies, macs := make([]string, len(t.entries)), make([][]byte, len(t.entries))
	for i := range t.entries {
		entry := &t.entries[i]
		head := t.logs[entry.Log]
		entry.Index, entry.Time = head.size, head.now
		head.size++
		line, err := entry.Marshal()
		if err != nil {
			return err
		}
		bodies[i], macs[i] = string(line), audit.MAC(t.macKey, line)
	}
	tenants := slices.Collect(maps.Keys(t.logs))
	t.queue(appendSQL,
		tenants,
		column(tenants, func(tenant string) int64 { return t.logs[tenant].size }),
		column(tenants, func(tenant string) time.Time { return t.logs[tenant].now }),
		column(t.entries, func(e audit.Entry) string { return e.Log }),
		column(t.entries, func(e audit.Entry) int64 { return e.Index }),
		column(t.entries, func(e audit.Entry) time.Time { return e.Time }),
		column(t.entries, func(e audit.Entry) string { return e.Event.Type() }),
		column(t.entries, func(e audit.Entry) uuid.UUID { return e.Execution }),
		bodies, macs,
		column(tenants, func(tenant string) int64 { return t.logs[tenant].running }),
		column(tenants, func(tenant string) int64 { return t.logs[tenant].queued }),
		column(tenants, func(tenant string) int64 { return t.logs[tenant].stored }))
	return nil
}
