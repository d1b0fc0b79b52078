package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/audit"
)

const (
	unsummedLogsSQL = `
		SELECT tenant FROM audit_logs l LEFT JOIN activity_marks m USING (tenant)
		WHERE l.size - coalesce(m.size, 0) >= $1 ORDER BY random() LIMIT 16`
	claimMarkSQL = `
		SELECT size, (SELECT size FROM audit_logs WHERE tenant = $1) FROM activity_marks WHERE tenant = $1 FOR NO KEY UPDATE SKIP LOCKED`
	addActivitySQL = `
		INSERT INTO activity AS a (tenant, seconds, start, counts) VALUES ($1, $2, $3, $4)
		ON CONFLICT (tenant, seconds, start) DO UPDATE
		SET counts = ARRAY(SELECT x + y FROM unnest(a.counts, excluded.counts) WITH ORDINALITY AS pair (x, y, place) ORDER BY place)`
)

// SumActivity sums up the new entries of some logs, and tells whether there is more to do at once.
// Several gateways share the work.
func (s *Store) SumActivity(ctx context.Context) (more bool, err error) {
	rows, _ := s.pool.Query(ctx, unsummedLogsSQL, int64(fewestToSum))
	tenants, err := pgx.CollectRows(rows, pgx.RowTo[string])
	for _, tenant := range tenants {
		err = errors.Join(err, s.transact(ctx, func(t *tx) error {
			behind, err := t.sumActivity(ctx, tenant)
			more = more || behind
			return err
		}))
	}
	if err != nil {
		return false, fmt.Errorf("summing up activity: %w", err)
	}
	return more, nil
}

func (t *tx) sumActivity(ctx context.Context, tenant string) (behind bool, err error) {
	var from, size int64
	// Without the condition this would wait for whoever has just moved the mark.
	t.queue(`INSERT INTO activity_marks (tenant) SELECT $1 WHERE NOT EXISTS (SELECT FROM activity_marks WHERE tenant = $1) ON CONFLICT DO NOTHING`, tenant)
	t.queue(claimMarkSQL, tenant).Query(eachRow([]any{&from, &size}, func() error { return nil }))
	if err := t.flush(ctx); err != nil || size <= from {
		return false, err
	}
	to, minutes := min(size, from+mostToSum), censuses{}
	t.queue(endingsSQL, tenant, from, to, audit.Finished{}.Type()).Query(countEndings(func(at time.Time) *census { return minutes.at(at, time.Minute) }))
	if err := t.flush(ctx); err != nil {
		return false, err
	}
	for _, grain := range grains {
		sums, seconds := censuses{}, int(grain.length.Seconds())
		for start, sum := range minutes {
			sums.at(start, grain.length).add(sum[:])
		}
		for start, sum := range sums {
			t.queue(addActivitySQL, tenant, seconds, start, sum[:])
		}
		t.queue(`DELETE FROM activity WHERE tenant = $1 AND seconds = $2 AND start < now() - $3::interval`, tenant, seconds, grain.kept)
	}
	t.queue(`UPDATE activity_marks SET size = $2 WHERE tenant = $1`, tenant, to)
	return to < size, nil
}

// censuses go by the start of their stretch of time.
type censuses map[time.Time]*census

func (c censuses) at(t time.Time, length time.Duration) *census {
	start := t.Truncate(length).UTC()
	if c[start] == nil {
		c[start] = &census{}
	}
	return c[start]
}
