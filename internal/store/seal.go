package store

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/tree"
)

// SystemLog is the name of the log that records the heads of the others. No tenant can have it.
const SystemLog = "_system"

// SealedSize tells how many of a log's entries its latest seal covers.
func (s *Store) SealedSize(ctx context.Context, tenant string) (size int64, err error) {
	err = s.pool.QueryRow(ctx, `SELECT coalesce((SELECT size FROM audit_seals WHERE log = $1), 0)`, tenant).Scan(&size)
	if err != nil {
		return 0, fmt.Errorf("reading a log's seal: %w", err)
	}
	return size, nil
}

// A SealStatus is what the database says of a log's sealing.
type SealStatus struct {
	// Note is the latest seal, or empty.
	Note string
	Time pgtype.Timestamptz
	// LogSize is the number of entries, or -1 if the log's head is missing.
	LogSize int64
	// Lag is the age of the first entry beyond the seal.
	Lag time.Duration
	// Fault is why sealing has stopped, for this log or for all.
	Fault string
}

const sealStatusSQL = `
	SELECT coalesce(s.note, ''), s.seal_time, coalesce((SELECT size FROM audit_logs WHERE tenant = $1), -1),
	       coalesce((SELECT clock_timestamp() - time FROM audit_entries
	                 WHERE tenant = $1 AND index = coalesce(s.size, 0) AND isfinite(time)), '0'),
	       coalesce(nullif((SELECT fault FROM audit_seals WHERE log = $2), ''), s.fault, '')
	FROM (SELECT) one LEFT JOIN audit_seals s ON s.log = $1`

// SealStatus reads a log's latest seal.
func (s *Store) SealStatus(ctx context.Context, log string) (status SealStatus, err error) {
	err = s.pool.QueryRow(ctx, sealStatusSQL, log, SystemLog).Scan(&status.Note, &status.Time, &status.LogSize, &status.Lag, &status.Fault)
	if err != nil {
		return SealStatus{}, fmt.Errorf("reading a log's seal: %w", err)
	}
	return status, nil
}

// Seals gives the latest seal of every log.
func (s *Store) Seals(ctx context.Context) (map[string]string, error) {
	return readMap[string](ctx, s, `SELECT log, note FROM audit_seals`)
}

const sealFaultsSQL = `SELECT log, fault FROM audit_seals WHERE fault <> ''`

// SealFaults tells why sealing has stopped, for each log where it has.
func (s *Store) SealFaults(ctx context.Context) (map[string]string, error) {
	return readMap[string](ctx, s, sealFaultsSQL)
}

func readMap[V any](ctx context.Context, s *Store, sql string) (map[string]V, error) {
	found := map[string]V{}
	rows, _ := s.pool.Query(ctx, sql)
	if err := intoMap(found)(rows); err != nil {
		return nil, fmt.Errorf("reading seals: %w", err)
	}
	return found, nil
}

func intoMap[V any](into map[string]V) func(pgx.Rows) error {
	var key string
	var value V
	return eachRow([]any{&key, &value}, func() error {
		into[key] = value
		return nil
	})
}

const tileSQL = `SELECT (SELECT hashes FROM audit_tiles WHERE log = $1 AND level = $2 AND number = $3)`

// Tiles returns what reads a log's tiles.
func (s *Store) Tiles(ctx context.Context, log string) tree.Fetch {
	return func(id tree.TileID) (hashes []byte, err error) {
		if err := s.pool.QueryRow(ctx, tileSQL, log, id.Level, id.Number).Scan(&hashes); err != nil {
			return nil, fmt.Errorf("reading a log's tree: %w", err)
		}
		return hashes, nil
	}
}

// SystemEntries reads what is kept of a range of the system log, in order.
func (s *Store) SystemEntries(ctx context.Context, r audit.Range) ([]audit.Row, error) {
	rows, _ := s.pool.Query(ctx, `SELECT index, body FROM audit_system_entries WHERE index >= $1 AND index < $2 ORDER BY index`, r.Start, r.End)
	entries, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (entry audit.Row, err error) {
		err = row.Scan(&entry.Index, &entry.Body)
		return entry, err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the system log: %w", err)
	}
	return entries, nil
}

const removalSQL = `
	SELECT entry FROM removals WHERE id = coalesce(
		(SELECT removal FROM audit_addresses WHERE commitment = $1),
		(SELECT removal FROM executions WHERE id = $2))`

// RemovalEntry gives the index of the entry that is said to account for a value's being gone, or
// else ErrNotFound. The value is known by its commitment, or by its execution.
func (s *Store) RemovalEntry(ctx context.Context, value audit.Commitment, execution uuid.UUID) (index int64, err error) {
	if err := s.pool.QueryRow(ctx, removalSQL, value[:], execution).Scan(&index); err != nil {
		return 0, fmt.Errorf("finding a removal: %w", noRows(err, ErrNotFound))
	}
	return index, nil
}

const straysSQL = `
	SELECT (SELECT min(index) FROM audit_entries WHERE tenant = $1 AND index < 0)
	UNION ALL
	SELECT (SELECT min(index) FROM audit_entries WHERE tenant = $1 AND index >= (SELECT size FROM audit_logs WHERE tenant = $1))`

// StrayEntries gives the index of the first row before a log's start, and of the first past its end,
// where there are such.
func (s *Store) StrayEntries(ctx context.Context, tenant string) (indexes []int64, err error) {
	var index pgtype.Int8
	rows, _ := s.pool.Query(ctx, straysSQL, tenant)
	_, err = pgx.ForEachRow(rows, []any{&index}, func() error {
		if index.Valid {
			indexes = append(indexes, index.Int64)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("looking for stray entries: %w", err)
	}
	return indexes, nil
}
