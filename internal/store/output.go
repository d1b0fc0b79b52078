package store

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A Piece is bytes of one stream of an attempt. One without any says only that the stream went so far.
type Piece struct {
	Attempt int32
	Stream  sandqv1.Stream
	Start   int64
	Data    []byte
}

// With max(stop), a plan made for an empty table would read every piece.
const lengthsSQL = `
	SELECT coalesce((SELECT stop FROM output_pieces WHERE execution_id = $1 AND stream = 1 AND attempt = $2 ORDER BY stop DESC LIMIT 1), 0),
	       coalesce((SELECT stop FROM output_pieces WHERE execution_id = $1 AND stream = 2 AND attempt = $2 ORDER BY stop DESC LIMIT 1), 0)`

// AppendOutput stores those bytes of pieces that lie past what is stored. Each stream of an attempt
// keeps half of the job's output limit at its start, and as much at its end. Earlier attempts
// together keep the last four times that limit.
func (s *Store) AppendOutput(ctx context.Context, a *Attempt, pieces []*fleetv1.Printed) error {
	half := int64(a.Spec.GetLimits().GetOutputMb()) << 20 / 2
	err := s.transact(ctx, func(t *tx) error {
		var stdout, stderr int64
		t.during(a)
		t.queue(lengthsSQL, a.Execution, a.Number).QueryRow(func(row pgx.Row) error { return row.Scan(&stdout, &stderr) })
		if err := t.flush(ctx); err != nil {
			return err
		}
		if stdout+stderr == 0 && a.Number > 1 {
			t.thinOutput(a, 8*half)
		}
		lengths := map[sandqv1.Stream]int64{sandqv1.Stream_STDOUT: stdout, sandqv1.Stream_STDERR: stderr}
		t.insertPieces(a, unstored(pieces, lengths, half))
		for stream, length := range lengths {
			if length > 2*half {
				t.dropOutput(a.Tenant, `execution_id = $1 AND stream = $2 AND attempt = $3 AND stop > $4 AND stop <= $5`,
					a.Execution, int16(stream), a.Number, half, length-half)
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing output of %s: %w", a.Execution, err)
	}
	return nil
}

// unstored cuts off what lengths already cover, and advances them. No piece that it returns lies on
// both sides of head.
func unstored(pieces []*fleetv1.Printed, lengths map[sandqv1.Stream]int64, head int64) (fresh []Piece) {
	for _, p := range pieces {
		stream, stop := p.GetStream(), p.GetOffset()+int64(len(p.GetData()))
		for _, cut := range []int64{min(head, stop), stop} {
			if start := max(p.GetOffset(), lengths[stream]); start < cut {
				fresh = append(fresh, Piece{Stream: stream, Start: start, Data: p.GetData()[start-p.GetOffset() : cut-p.GetOffset()]})
				lengths[stream] = cut
			}
		}
	}
	return fresh
}

func (t *tx) insertPieces(a *Attempt, pieces []Piece) {
	used := t.use(a.Tenant)
	t.queue(`
		INSERT INTO output_pieces (execution_id, attempt, stream, start, stop, data)
		SELECT $1, $2, unnest($3::smallint[]), unnest($4::bigint[]), unnest($5::bigint[]), unnest($6::bytea[])`,
		a.Execution, a.Number,
		column(pieces, func(p Piece) int16 { return int16(p.Stream) }),
		column(pieces, func(p Piece) int64 { return p.Start }),
		column(pieces, func(p Piece) int64 { return p.Start + int64(len(p.Data)) }),
		column(pieces, func(p Piece) []byte {
			compressed := compressor().EncodeAll(p.Data, nil)
			used.stored += int64(len(compressed))
			return compressed
		}))
}

const thinOutputSQL = `
	WITH aged AS (
		SELECT serial, sum(stop - start) OVER (ORDER BY serial DESC) AS since FROM output_pieces WHERE execution_id = $1
	), gone AS (
		DELETE FROM output_pieces WHERE execution_id = $1 AND serial <= (SELECT max(serial) FROM aged WHERE since > $2)
		RETURNING stream, attempt, stop, serial, octet_length(data) AS bytes
	), marks AS (
		INSERT INTO output_pieces (execution_id, stream, attempt, start, stop, serial, data)
		SELECT $1, stream, attempt, max(stop), max(stop), max(serial), '' FROM gone GROUP BY stream, attempt
	)
	SELECT coalesce(sum(bytes), 0) FROM gone`

// thinOutput keeps the last bytes of the attempts so far, and marks where the rest ended.
func (t *tx) thinOutput(a *Attempt, keep int64) {
	t.queue(thinOutputSQL, a.Execution, keep).QueryRow(t.freed(a.Tenant))
}

func (t *tx) dropOutput(tenant, where string, args ...any) {
	t.queue(`
		WITH gone AS (DELETE FROM output_pieces WHERE `+where+` RETURNING octet_length(data) AS bytes)
		SELECT coalesce(sum(bytes), 0) FROM gone`, args...).QueryRow(t.freed(tenant))
}

// freed makes a callback that takes a row's number of bytes off what a tenant stores.
func (t *tx) freed(tenant string) func(pgx.Row) error {
	used := t.use(tenant)
	return func(row pgx.Row) error {
		var bytes int64
		err := row.Scan(&bytes)
		used.stored -= bytes
		return err
	}
}

// The first thousand pieces of both streams are among the first thousand of each. Postgres reads
// the data of only those that begin within a MiB.
const outputSQL = `
	SELECT attempt, stream, start, data FROM (
		SELECT piece.*, sum(stop - start) OVER (ORDER BY serial) - (stop - start) AS before
		FROM (VALUES (1, $3::bigint), (2, $4::bigint)) AS place (stream, seen), LATERAL (
			SELECT * FROM output_pieces p
			WHERE execution_id = $1 AND p.stream = place.stream AND (attempt, stop) > ($2, place.seen)
			ORDER BY attempt, stop LIMIT 1000
		) piece
		ORDER BY serial LIMIT 1000
	) page
	WHERE before < 1 << 20 ORDER BY serial`

// Output reads the next few stored pieces that end after an offset, in the order in which they
// were printed. The caller has checked whose execution it is.
func (s *Store) Output(ctx context.Context, id uuid.UUID, after *sandqv1.OutputOffset) ([]Piece, error) {
	rows, _ := s.pool.Query(ctx, outputSQL, id, after.GetAttempt(), after.GetStdout(), after.GetStderr())
	pieces, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Piece])
	if err != nil {
		return nil, fmt.Errorf("reading output of %s: %w", id, err)
	}
	for i, p := range pieces {
		if pieces[i].Data, err = decompressor().DecodeAll(p.Data, nil); err != nil {
			return nil, fmt.Errorf("output of %s is damaged", id)
		}
	}
	return pieces, nil
}
