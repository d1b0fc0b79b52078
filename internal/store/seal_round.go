package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/audit/tree"
)

// A SealSurvey is how all logs stand.
type SealSurvey struct {
	// SystemSeal was read first, so no log is shorter than the system log says unless it was cut.
	SystemSeal string
	Sizes      map[string]int64
	Faults     map[string]string
}

const systemSealSQL = `SELECT coalesce((SELECT note FROM audit_seals WHERE log = $1), '')`

// SurveySeals takes one round trip, and is all that an idle sealer does.
func (s *Store) SurveySeals(ctx context.Context) (*SealSurvey, error) {
	survey := &SealSurvey{Sizes: map[string]int64{}, Faults: map[string]string{}}
	var batch pgx.Batch
	batch.Queue(systemSealSQL, SystemLog).QueryRow(func(row pgx.Row) error { return row.Scan(&survey.SystemSeal) })
	batch.Queue(`SELECT tenant, size FROM audit_logs WHERE tenant <> $1`, SystemLog).Query(intoMap(survey.Sizes))
	batch.Queue(sealFaultsSQL).Query(intoMap(survey.Faults))
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("surveying the logs: %w", err)
	}
	return survey, nil
}

// A Tail asks for the end of a log. Begin is called first, and then Visit for each row in order.
type Tail struct {
	Log     string
	Tiles   []tree.TileID
	Entries audit.Range
	// Begin is given the size of the log's stored seal, and the tiles.
	Begin func(sealedSize int64, tiles tree.Fetch)
	// Visit may not keep the row.
	Visit func(*audit.Row)
}

const tailSQL = `
	SELECT index, time, type, execution_id, body, mac FROM audit_entries
	WHERE tenant = $1 AND index >= $2 AND index < $3 ORDER BY index`

// ReadTails reads any number of tails in one round trip. No value that a row may have been given
// fails it, since that would let one log's damage stop the sealing of all.
func (s *Store) ReadTails(ctx context.Context, tails []Tail) error {
	var batch pgx.Batch
	for _, tail := range tails {
		tiles := map[tree.TileID][]byte{}
		for _, id := range tail.Tiles {
			batch.Queue(tileSQL, tail.Log, id.Level, id.Number).QueryRow(func(row pgx.Row) error {
				var hashes []byte
				err := row.Scan(&hashes)
				tiles[id] = hashes
				return err
			})
		}
		batch.Queue(`SELECT coalesce((SELECT size FROM audit_seals WHERE log = $1), 0)`, tail.Log).QueryRow(func(row pgx.Row) error {
			var size int64
			if err := row.Scan(&size); err != nil {
				return err
			}
			tail.Begin(size, func(id tree.TileID) ([]byte, error) { return tiles[id], nil })
			return nil
		})
		var row audit.Row
		var at pgtype.Timestamptz
		var execution pgtype.UUID
		var kind, body, mac pgtype.DriverBytes
		batch.Queue(tailSQL, tail.Log, tail.Entries.Start, tail.Entries.End).Query(
			eachRow([]any{&row.Index, &at, &kind, &execution, &body, &mac}, func() error {
				row.Time, row.Type, row.Execution, row.Body, row.MAC = at.Time, kind, execution.Bytes, body, mac
				tail.Visit(&row)
				return nil
			}))
	}
	if err := s.pool.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("reading entries to seal: %w", err)
	}
	return nil
}

// ErrOvertaken means that another sealer has committed since this one looked.
var ErrOvertaken = errors.New("another sealer came first")

// A Sealing is what one round of a sealer commits.
type Sealing struct {
	// After is the system log's seal that the round started from.
	After string
	// Seals include the system log's, unless there are none.
	Seals []NewSeal
	// SystemEntry is what the system log gains with them.
	SystemEntry audit.Row
	// Complete says that it lists every log, so that the entries before it can go.
	Complete bool
	// Faults are those that have changed. An empty one is cleared.
	Faults map[string]string
	// Restored, if set, starts the system log anew, and is appended to each of RestoredLogs.
	Restored     *audit.LogRestored
	RestoredLogs []string
}

// A NewSeal is a log's seal, with the tiles that have grown since the one before.
type NewSeal struct {
	Log   string
	Size  int64
	Note  string
	Tiles []tree.Tile
}

// CommitSealing fails with ErrOvertaken unless the system log is still as the round found it. That
// is what makes any number of sealers safe. But for a restore, it locks nothing that a job needs.
func (s *Store) CommitSealing(ctx context.Context, sealing *Sealing) error {
	err := s.transact(ctx, func(t *tx) error {
		t.queue(`INSERT INTO audit_seals (log) VALUES ($1) ON CONFLICT DO NOTHING`, SystemLog)
		t.queue(`SELECT FROM audit_seals WHERE log = $1 AND note = $2 FOR UPDATE`, SystemLog, sealing.After).
			QueryRow(func(row pgx.Row) error { return noRows(row.Scan(), ErrOvertaken) })
		if err := t.flush(ctx); err != nil {
			return err
		}
		if sealing.Restored != nil {
			t.queue(`DELETE FROM audit_tiles WHERE log = $1`, SystemLog)
			t.queue(`UPDATE audit_seals SET fault = '' WHERE fault <> ''`)
			for _, log := range sealing.RestoredLogs {
				t.append(log, uuid.Nil, *sealing.Restored)
			}
		}
		t.writeSeals(sealing)
		for log, fault := range sealing.Faults {
			t.queue(`INSERT INTO audit_seals (log, fault) VALUES ($1, $2) ON CONFLICT (log) DO UPDATE SET fault = $2`, log, fault)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing seals: %w", err)
	}
	return nil
}

func (t *tx) writeSeals(sealing *Sealing) {
	if len(sealing.Seals) == 0 {
		return
	}
	var logs []string
	var tiles []tree.Tile
	for _, seal := range sealing.Seals {
		for _, tile := range seal.Tiles {
			logs, tiles = append(logs, seal.Log), append(tiles, tile)
		}
	}
	t.queue(`
		INSERT INTO audit_tiles (log, level, number, hashes)
		SELECT unnest($1::text[]), unnest($2::smallint[]), unnest($3::bigint[]), unnest($4::bytea[])
		ON CONFLICT (log, level, number) DO UPDATE SET hashes = excluded.hashes`,
		logs,
		column(tiles, func(tile tree.Tile) int16 { return int16(tile.Level) }),
		column(tiles, func(tile tree.Tile) int64 { return tile.Number }),
		column(tiles, func(tile tree.Tile) []byte { return tile.Hashes }))
	t.queue(`
		INSERT INTO audit_seals (log, size, note, seal_time)
		SELECT unnest($1::text[]), unnest($2::bigint[]), unnest($3::text[]), now()
		ON CONFLICT (log) DO UPDATE SET size = excluded.size, note = excluded.note, seal_time = excluded.seal_time`,
		column(sealing.Seals, func(seal NewSeal) string { return seal.Log }),
		column(sealing.Seals, func(seal NewSeal) int64 { return seal.Size }),
		column(sealing.Seals, func(seal NewSeal) string { return seal.Note }))
	if sealing.Complete {
		t.queue(`DELETE FROM audit_system_entries`)
	}
	t.queue(`INSERT INTO audit_system_entries (index, body) VALUES ($1, $2) ON CONFLICT (index) DO UPDATE SET body = $2`,
		sealing.SystemEntry.Index, string(sealing.SystemEntry.Body))
}
