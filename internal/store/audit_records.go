package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// LogEnd is an index past the end of any log.
const LogEnd = math.MaxInt64

// Pages start small, for a reader that wants only the first few entries, and double.
const (
	firstEntryPage   = 64
	largestEntryPage = 1024
)

// An AuditQuery chooses entries of one log.
type AuditQuery struct {
	// Filter may be nil. It has been through the gateway's check, so its values are in their one form.
	Filter *sandqv1.AuditFilter
	// From is the first index to consider, and To the one after the last, or LogEnd.
	From, To    int64
	NewestFirst bool
	// Disclose asks for each record's Members.
	Disclose bool
}

// An AuditRecord is an entry as it is stored. Nothing in it has been verified.
type AuditRecord struct {
	Index     int64
	Time      time.Time
	Type      string
	Execution uuid.UUID
	Body, MAC []byte
	// Members has one item for each commitment in Body.
	Members []Member

	subject *subject
}

var errEnough = errors.New("the reader has stopped")

// AuditRecords reads the entries that were committed when it began, oldest first unless q says
// otherwise. It holds a page in memory, and no connection while its reader works.
func (s *Store) AuditRecords(ctx context.Context, tenant string, q AuditQuery) iter.Seq2[*AuditRecord, error] {
	return func(yield func(*AuditRecord, error) bool) {
		emit := func(record *AuditRecord) error {
			if !yield(record, nil) {
				return errEnough
			}
			return nil
		}
		err := s.eachPage(ctx, tenant, q, func(page []*AuditRecord) error {
			if q.Disclose {
				return s.disclose(ctx, tenant, page, emit)
			}
			for _, record := range page {
				if err := emit(record); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(nil, fmt.Errorf("reading the audit trail: %w", err))
		}
	}
}

func (s *Store) eachPage(ctx context.Context, tenant string, q AuditQuery, visit func([]*AuditRecord) error) error {
	from, to, err := s.AuditRange(ctx, tenant, q.Filter)
	if err != nil {
		return err
	}
	span := entrySpan{tenant: tenant, from: max(from, q.From), to: min(to, q.To), backwards: q.NewestFirst}
	if m := newMatcher(q.Filter); m.narrows() {
		return s.eachMatch(ctx, span, m, visit)
	}
	return s.eachInSpan(ctx, span, visit)
}

// An entrySpan is a stretch of a log, and the direction in which it is read.
type entrySpan struct {
	tenant    string
	from, to  int64
	backwards bool
}

const selectEntriesSQL = `SELECT index, time, type, execution_id, body, mac FROM audit_entries WHERE tenant = $1 AND `

func (s *Store) eachInSpan(ctx context.Context, span entrySpan, visit func([]*AuditRecord) error) error {
	for size := firstEntryPage; span.from < span.to; size = min(2*size, largestEntryPage) {
		page, err := s.readSpan(ctx, span, size)
		if err != nil || len(page) == 0 {
			return err
		}
		if last := page[len(page)-1].Index; span.backwards {
			span.to = last
		} else {
			span.from = last + 1
		}
		if err := visit(page); err != nil {
			return err
		}
	}
	return nil
}

// readSpan reads the first entries of a span.
func (s *Store) readSpan(ctx context.Context, span entrySpan, limit int) ([]*AuditRecord, error) {
	order := "index"
	if span.backwards {
		order = "index DESC"
	}
	rows, _ := s.pool.Query(ctx, selectEntriesSQL+`index >= $2 AND index < $3 ORDER BY `+order+` LIMIT $4`, span.tenant, span.from, span.to, limit)
	return pgx.CollectRows(rows, scanRecord)
}

// readListed does its own sorting. Asked for an order, the planner may walk the whole log to get it.
func (s *Store) readListed(ctx context.Context, span entrySpan, indexes []int64) ([]*AuditRecord, error) {
	rows, _ := s.pool.Query(ctx, selectEntriesSQL+`index = ANY($2)`, span.tenant, indexes)
	records, err := pgx.CollectRows(rows, scanRecord)
	slices.SortFunc(records, func(a, b *AuditRecord) int { return cmp.Compare(a.Index, b.Index) })
	if span.backwards {
		slices.Reverse(records)
	}
	return records, err
}

func scanRecord(row pgx.CollectableRow) (*AuditRecord, error) {
	r := &AuditRecord{}
	var at pgtype.Timestamptz // One that was made infinite is for a check to name.
	err := row.Scan(&r.Index, &at, &r.Type, &r.Execution, &r.Body, &r.MAC)
	r.Time = at.Time
	return r, err
}

// Times never fall within a log, so a binary search finds one, and no index on time is needed.
// Each step takes the next entry that exists, since some may have expired.
const auditRangeSQL = `
	WITH RECURSIVE search (goal, is_end, low, high) AS (
		SELECT goal, is_end, CASE WHEN goal IS NULL AND is_end THEN size ELSE 0 END, size
		FROM audit_logs, (VALUES ($2::timestamptz, false), ($3::timestamptz, true)) AS ends (goal, is_end)
		WHERE tenant = $1
	UNION ALL
		SELECT goal, is_end, CASE WHEN early THEN middle + 1 ELSE low END, CASE WHEN early THEN high ELSE middle END
		FROM search, LATERAL (SELECT low + (high - low) / 2 AS middle) m
		LEFT JOIN LATERAL (
			SELECT time < goal AS early FROM audit_entries WHERE tenant = $1 AND index >= middle ORDER BY index LIMIT 1
		) probe ON true
		WHERE low < high AND goal IS NOT NULL
	)
	SELECT coalesce(max(low) FILTER (WHERE NOT is_end), 0), coalesce(max(low) FILTER (WHERE is_end), 0) FROM search`

// AuditRange gives the indexes that a filter's times stand for: that of the first entry within
// them, and the one after the last. With no end time, that is the size of the log.
func (s *Store) AuditRange(ctx context.Context, tenant string, filter *sandqv1.AuditFilter) (from, to int64, err error) {
	var ends [2]*time.Time
	// Postgres drops what is finer than a microsecond, and both ends have to round up.
	if t := filter.GetStartTime(); t != nil {
		ends[0] = new(t.AsTime().Add(time.Microsecond - 1))
	}
	if t := filter.GetEndTime(); t != nil {
		ends[1] = new(t.AsTime().Add(time.Microsecond - 1))
	}
	if err := s.pool.QueryRow(ctx, auditRangeSQL, tenant, ends[0], ends[1]).Scan(&from, &to); err != nil {
		return 0, 0, fmt.Errorf("finding a period in the audit trail: %w", err)
	}
	return from, max(from, to), nil
}
