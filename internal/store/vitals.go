package store

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Vitals are how the whole service stands. They are read without a walk of the queue.
type Vitals struct {
	Usage map[string]*sandqv1.Usage
	// Held is how many of the queued jobs await approval.
	Held int64
	// Oldest is the age of the job that has waited longest for a worker, by the name of its lane.
	Oldest map[string]time.Duration
	// SealLag is the age of the oldest entry that no seal covers.
	SealLag     time.Duration
	SealsFailed int64
	Leader      bool
}

const vitalsSQL = `
	SELECT clock_timestamp(), (SELECT count(*) FROM awaiting JOIN queue USING (id) WHERE queue.lane + 0 = ` + heldLane + `),
	       coalesce((SELECT max(clock_timestamp() - (SELECT time FROM audit_entries e
	                                                 WHERE e.tenant = l.tenant AND e.index = coalesce(s.size, 0) AND isfinite(time)))
	                 FROM audit_logs l LEFT JOIN audit_seals s ON s.log = l.tenant WHERE l.size > coalesce(s.size, 0)), '0'),
	       (SELECT count(*) FROM audit_seals WHERE fault <> ''), (SELECT expire_time > clock_timestamp() FROM lease)`

// Vitals reads them in one round trip.
func (s *Store) Vitals(ctx context.Context) (*Vitals, error) {
	v := &Vitals{Usage: map[string]*sandqv1.Usage{}, Oldest: map[string]time.Duration{}}
	for _, name := range laneNames {
		v.Oldest[name] = 0
	}
	var (
		now                     time.Time
		tenant                  string
		running, queued, stored int64
		lane                    Lane
		first                   uuid.UUID
	)
	batch := readingFronts()
	batch.Queue(vitalsSQL).Query(eachRow([]any{&now, &v.Held, &v.SealLag, &v.SealsFailed, &v.Leader}, func() error { return nil }))
	batch.Queue(`SELECT tenant, running, queued, stored FROM audit_logs`).Query(eachRow([]any{&tenant, &running, &queued, &stored}, func() error {
		v.Usage[tenant] = &sandqv1.Usage{RunningJobs: running, QueuedJobs: queued, StoredBytes: stored}
		return nil
	}))
	batch.Queue(frontsSQL, MaxClasses).Query(eachRow([]any{nil, (*int16)(&lane), nil, &first, nil}, func() error {
		v.Oldest[laneNames[lane]] = max(v.Oldest[laneNames[lane]], now.Sub(CreateTime(first)))
		return nil
	}))
	if err := s.pool.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("reading how the service stands: %w", err)
	}
	return v, nil
}
