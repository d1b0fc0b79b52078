package store

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// LongestActivity is how far back Activity can look.
const LongestActivity = 30 * 24 * time.Hour

const (
	// A log is summed up each time that it has grown by fewestToSum entries, and Activity reads the
	// rest itself, which takes milliseconds.
	fewestToSum, mostToSum = 2048, 32768
	mostActivitySteps      = 100
)

// grains has each length of time that is summed up, and how long its sums are kept. Minutes serve the
// steps that are shorter than an hour.
var grains = []struct{ length, kept time.Duration }{
	{time.Minute, mostActivitySteps * 30 * time.Minute},
	{time.Hour, LongestActivity + 24*time.Hour},
}

var activitySteps = []time.Duration{
	time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

// Activity sums up the executions that ended in a period of at most LongestActivity, up to now.
func (s *Store) Activity(ctx context.Context, tenant string, period time.Duration, now time.Time) (*sandqv1.Activity, error) {
	var step time.Duration
	for _, step = range activitySteps {
		if period <= mostActivitySteps*step {
			break
		}
	}
	sums, grain := make([]census, (period+step-1)/step), time.Minute
	if step >= time.Hour {
		grain = time.Hour
	}
	start := now.Truncate(step).Add(-step * time.Duration(len(sums)-1))
	var earlier census
	// The database's clock may be ahead of ours.
	sumAt := func(at time.Time) *census {
		if at.Before(start) {
			return &earlier
		}
		return &sums[min(int(at.Sub(start)/step), len(sums)-1)]
	}

	// One statement reads the sums and their mark, so no entry is counted twice.
	rows, _ := s.pool.Query(ctx, `
		SELECT m.size, a.start, a.counts FROM activity_marks m
		LEFT JOIN activity a ON a.tenant = m.tenant AND a.seconds = $2 AND a.start >= $3 WHERE m.tenant = $1`, tenant, int(grain.Seconds()), start)
	var mark int64
	var at pgtype.Timestamptz
	var counts []int64
	_, err := pgx.ForEachRow(rows, []any{&mark, &at, &counts}, func() error { sumAt(at.Time).add(counts); return nil })
	if err == nil {
		rows, _ = s.pool.Query(ctx, endingsSQL, tenant, mark, int64(LogEnd), audit.Finished{}.Type())
		err = countEndings(sumAt)(rows)
	}
	if err != nil {
		return nil, fmt.Errorf("reading activity: %w", err)
	}

	activity, total := &sandqv1.Activity{StepSeconds: int32(step.Seconds())}, census{}
	for i := range sums {
		activity.Steps = append(activity.Steps, sums[i].step(start.Add(step*time.Duration(i))))
		total.add(sums[i][:])
	}
	activity.Total = total.step(start)
	return activity, nil
}

const endingsSQL = `SELECT time, execution_id, body FROM audit_entries WHERE tenant = $1 AND index >= $2 AND index < $3 AND type = $4`

// countEndings takes the rows of endingsSQL.
func countEndings(sumAt func(time.Time) *census) func(pgx.Rows) error {
	var at pgtype.Timestamptz
	var id uuid.UUID
	var body pgtype.DriverBytes
	return eachRow([]any{&at, &id, &body}, func() error {
		var ending struct {
			State      string `json:"state"`
			WallMicros int64  `json:"wall_us"`
		}
		// Damage is for a check of the log to report.
		if json.Unmarshal(body, &ending) == nil {
			state := sandqv1.State(sandqv1.State_value[ending.State])
			sumAt(at.Time).count(state, at.Time.Sub(CreateTime(id)), time.Duration(ending.WallMicros)*time.Microsecond)
		}
		return nil
	})
}
