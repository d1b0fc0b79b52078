package store

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/audit"
)

const rollbackTimeout = 2 * time.Second

// A tx is a pipelined transaction: statements wait in it until a round trip takes them together.
//
// All transactions lock in one order, so none deadlocks: their own rows (the queue's, above all),
// then batches, then the heads of logs. The last two are the hot rows, and transact takes them.
type tx struct {
	conn    *pgx.Conn
	pending *pgx.Batch
	macKey  []byte

	logs    map[string]*logHead // nil until locked
	entries []audit.Entry
	batches map[uuid.UUID]*tally // nil until locked
	endings []*Ending
	added   map[string]*usage
	// withinQuota makes the transaction fail rather than take a tenant past a ceiling.
	withinQuota bool
	// placed are called once the entries have their indexes.
	placed []func()
}

// transact commits what build queues, normally in two round trips. The first carries build's
// statements and takes the hot rows. The callbacks of those statements may append entries, queue
// more statements, or fail the transaction by returning an error. The second carries those further
// statements, whose callbacks come too late for any of that, then results, entries and the commit.
//
// build calls flush only if it has to see an answer before it can go on.
func (s *Store) transact(ctx context.Context, build func(*tx) error) error {
	conn, err := s.pool.Acquire(ctx)
	if err != nil {
		return fmt.Errorf("connecting to Postgres: %w", err)
	}
	defer conn.Release()

	t := &tx{conn: conn.Conn(), pending: &pgx.Batch{}, macKey: s.keys.AuditMAC, logs: map[string]*logHead{}, batches: map[uuid.UUID]*tally{}, added: map[string]*usage{}}
	t.queue("BEGIN")
	if err = build(t); err == nil {
		err = t.commit(ctx)
	}
	if err != nil && t.conn.PgConn().TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
		defer cancel()
		// Should this fail too, the pool closes the connection, which does the same.
		_, _ = t.conn.Exec(ctx, "ROLLBACK")
	}
	return err
}

func (t *tx) commit(ctx context.Context) error {
	// This goes round again only if a callback wrote to a log that was not expected.
	for {
		t.lockBatches()
		t.lockLogs()
		if err := t.flush(ctx); err != nil {
			return err
		}
		if len(unlocked(t.logs)) == 0 {
			break
		}
	}
	if err := t.writeResults(); err != nil {
		return err
	}
	if err := t.addUsage(); err != nil {
		return err
	}
	if err := t.writeEntries(); err != nil {
		return err
	}
	for _, call := range t.placed {
		call()
	}
	t.queue("COMMIT")
	if err := t.flush(ctx); err != nil {
		return err
	}
	t.count()
	return nil
}

// appendThen appends an entry that concerns no one execution, and lets then queue statements that
// need its index. Those run with the log's head locked, so they are small.
func (t *tx) appendThen(tenant string, event audit.Event, then func(index int64)) {
	i := len(t.entries)
	t.append(tenant, uuid.Nil, event)
	t.placed = append(t.placed, func() { then(t.entries[i].Index) })
}

// queue adds a statement to the next round trip.
func (t *tx) queue(sql string, args ...any) *pgx.QueuedQuery {
	return t.pending.Queue(sql, args...)
}

// flush makes a round trip, and runs its statements' callbacks in order.
func (t *tx) flush(ctx context.Context) error {
	sent := t.pending
	if sent.Len() == 0 {
		return nil
	}
	t.pending = &pgx.Batch{}
	return t.conn.SendBatch(ctx, sent).Close()
}

// eachRow makes a callback that scans each row into targets and then calls visit.
func eachRow(targets []any, visit func() error) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, targets, visit)
		return err
	}
}

// intoSlice makes a callback that scans all rows into a slice.
func intoSlice[T any](into *[]T, scan pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*into, err = pgx.CollectRows(rows, scan)
		return err
	}
}

// want notes a hot row that is to be locked.
func want[K comparable, V any](rows map[K]*V, key K) {
	if _, ok := rows[key]; !ok {
		rows[key] = nil
	}
}

func unlocked[K comparable, V any](rows map[K]*V) (keys []K) {
	for key, row := range rows {
		if row == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// column makes one of the arrays that a statement passes to unnest.
func column[R, V any](rows []R, value func(R) V) []V {
	values := make([]V, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return values
}
