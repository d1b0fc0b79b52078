package store

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// A Lane is a class of jobs. A lower one goes first.
type Lane int16

// The lanes, as the queue stores them.
const (
	InteractiveLane Lane = iota
	BatchLane
)

// A Line is one tenant's waiting jobs in one lane, oldest first.
type Line struct {
	Tenant string
	Lane   Lane
}

// A Need is what a job asks of a worker.
type Need struct {
	Language       string
	CPUs, MemoryMB int32
}

// A QueuedJob is an execution that has not ended, as the scheduler sees it.
type QueuedJob struct {
	ID, Batch uuid.UUID
	Line
	Need
	// Attempt is the number of the latest attempt. Losses is how many count against MaxAttempts.
	Attempt, Losses, MaxAttempts int32
	// WorkerID and Assignment are zero while it waits.
	WorkerID   uuid.UUID
	Assignment uint64
}

const selectQueuedSQL = `
	SELECT id, batch_id, tenant, lane, language, cpus, memory_mb, attempt, losses, max_attempts,
	       worker_id, coalesce(assignment, 0)
	FROM queue `

func collectQueued(into *[]QueuedJob) func(pgx.Rows) error {
	var j QueuedJob
	return eachRow([]any{
		&j.ID, &j.Batch, &j.Tenant, (*int16)(&j.Lane), &j.Language, &j.CPUs, &j.MemoryMB,
		&j.Attempt, &j.Losses, &j.MaxAttempts, &j.WorkerID, &j.Assignment,
	}, func() error {
		*into = append(*into, j)
		return nil
	})
}

// A Worker is one incarnation of a worker.
type Worker struct {
	ID    uuid.UUID
	Offer *fleetv1.Offer
}

// Fleet reads the known workers and the jobs that they hold. It walks the whole queue, so it is
// for the start of a term.
func (l *Lease) Fleet(ctx context.Context) (workers []Worker, held []QueuedJob, err error) {
	var id uuid.UUID
	var offer []byte
	batch := &pgx.Batch{}
	batch.Queue(`SELECT id, offer FROM workers ORDER BY id`).Query(eachRow([]any{&id, &offer}, func() error {
		workers = append(workers, Worker{ID: id, Offer: &fleetv1.Offer{}})
		return proto.Unmarshal(offer, workers[len(workers)-1].Offer)
	}))
	batch.Queue(selectQueuedSQL + `WHERE assignment IS NOT NULL`).Query(collectQueued(&held))
	if err := l.store.pool.SendBatch(ctx, batch).Close(); err != nil {
		return nil, nil, fmt.Errorf("reading what the workers hold: %w", err)
	}
	return workers, held, nil
}

// A Survey is what notices would have told the scheduler, had none been lost.
type Survey struct {
	// Lines are those with a job waiting.
	Lines []Line
	// Cancelled are the jobs that a caller asked to stop while a worker held them.
	Cancelled []QueuedJob
}

const (
	linesSQL = `
		SELECT line.tenant, line.lane
		FROM (SELECT name, unnest('{0,1}'::smallint[]) FROM tenants) line (tenant, lane),
		LATERAL (SELECT FROM queue WHERE worker = '' AND tenant = line.tenant AND lane = line.lane LIMIT 1) head`
	// With "lane = $2" the primary key would give this order too, and the planner might walk it
	// through every other line's jobs.
	waitingSQL = selectQueuedSQL + `
		WHERE worker = '' AND tenant = $1 AND lane BETWEEN $2 AND $2 AND NOT cancel
			AND (language, cpus, memory_mb) NOT IN (SELECT unnest($3::text[]), unnest($4::integer[]), unnest($5::integer[]))
		ORDER BY lane, id LIMIT $6`
)

// readingFronts starts a batch that reads the fronts of lines. A plan made while the queue was
// short could otherwise gather a whole line first, and go on doing so once it is long.
func readingFronts() *pgx.Batch {
	batch := &pgx.Batch{}
	batch.Queue(`SELECT set_config('enable_sort', 'off', true), set_config('enable_bitmapscan', 'off', true)`)
	return batch
}

// Renew extends the lease, and surveys the queue in the same round trip.
func (l *Lease) Renew(ctx context.Context) (survey Survey, err error) {
	var line Line
	batch := readingFronts()
	batch.Queue(linesSQL).Query(eachRow([]any{&line.Tenant, (*int16)(&line.Lane)}, func() error {
		survey.Lines = append(survey.Lines, line)
		return nil
	}))
	batch.Queue(selectQueuedSQL + `WHERE cancel`).Query(collectQueued(&survey.Cancelled))
	l.renew(batch)
	if err := l.store.pool.SendBatch(ctx, batch).Close(); err != nil {
		return Survey{}, fmt.Errorf("renewing the lease: %w", err)
	}
	return survey, nil
}

// Waiting reads the first jobs of each line, at most limit of them, passing over those with a need
// in except.
func (l *Lease) Waiting(ctx context.Context, lines []Line, except []Need, limit int) ([][]QueuedJob, error) {
	languages := column(except, func(n Need) string { return n.Language })
	cpus := column(except, func(n Need) int32 { return n.CPUs })
	memory := column(except, func(n Need) int32 { return n.MemoryMB })
	jobs := make([][]QueuedJob, len(lines))
	batch := readingFronts()
	for i, line := range lines {
		batch.Queue(waitingSQL, line.Tenant, int16(line.Lane), languages, cpus, memory, limit).Query(collectQueued(&jobs[i]))
	}
	if err := l.store.pool.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("reading the queue: %w", err)
	}
	return jobs, nil
}

// Specs reads the marshalled specs of executions, to send their assignments again.
func (l *Lease) Specs(ctx context.Context, ids []uuid.UUID) (map[uuid.UUID][]byte, error) {
	specs := make(map[uuid.UUID][]byte, len(ids))
	var id uuid.UUID
	var spec []byte
	rows, _ := l.store.pool.Query(ctx, `SELECT id, spec FROM executions WHERE id = ANY($1)`, ids)
	_, err := pgx.ForEachRow(rows, []any{&id, &spec}, func() error {
		specs[id] = spec
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading specs: %w", err)
	}
	return specs, nil
}
