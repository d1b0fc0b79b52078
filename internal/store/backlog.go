package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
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

// A Front is where to start reading one class of a line. Jobs that have left it stay in its index
// until the next vacuum, so a read from the very start would pass over them all.
type Front struct {
	Line
	Class Class
	From  uuid.UUID
}

// A Read asks for the first Limit jobs from a front on.
type Read struct {
	Front
	Limit int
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

// Front is where a read finds the job, while it waits.
func (j QueuedJob) Front() Front { return Front{Line: j.Line, Class: j.Class(), From: j.ID} }

const selectQueuedSQL = `
	SELECT id, batch_id, tenant, lane, runtime, checker, cpus, memory_mb, disk_mb, labels, attempt, losses, max_attempts,
	       worker_id, coalesce(assignment, 0),
	       coalesce(CASE WHEN batch_id IS NOT NULL THEN (SELECT runtimes ->> runtime FROM batches b WHERE b.id = batch_id) END, digest),
	       coalesce(CASE WHEN checker <> '' THEN (SELECT runtimes ->> checker FROM batches b WHERE b.id = batch_id) END, ''),
	       session_id, (session_id = id) IS TRUE
	FROM queue `

func collectQueued(into *[]QueuedJob) func(pgx.Rows) error {
	var j QueuedJob
	return eachRow([]any{
		&j.ID, &j.Batch, &j.Tenant, (*int16)(&j.Lane), &j.Runtime, &j.Checker, &j.CPUs, &j.MemoryMB, &j.DiskMB, &j.Labels,
		&j.Attempt, &j.Losses, &j.MaxAttempts, &j.WorkerID, &j.Assignment, &j.Digest, &j.CheckerDigest, &j.Session, &j.Hosts,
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
	// Fronts are those of the classes with a job waiting, and Calls those of the sessions with a call
	// waiting. Quotas are those of their tenants.
	Fronts []Front
	Calls  []FirstCall
	Quotas map[string]*sandqv1.Quota
	// Drains are the workers that an operator has told to drain.
	Drains []uuid.UUID
	// Cancelled are the jobs that a caller asked to stop while a worker held them.
	Cancelled []QueuedJob
	// Cleared are the jobs asked about whose losses a checkpoint has reset.
	Cleared []QueuedJob
}

const (
	// This hops from each class to the next, so it costs a probe for each, however long they are.
	frontsSQL = `
		WITH RECURSIVE front (tenant, lane, class, id, quota, n) AS (
			SELECT name, unnest('{0,1}'::smallint[]), -1::bigint, NULL::uuid, quota, 0 FROM tenants
			UNION ALL
			SELECT f.tenant, f.lane, head.class, head.id, f.quota, f.n + 1
			FROM front f, LATERAL (
				SELECT class, id FROM queue WHERE worker = '' AND tenant = f.tenant AND lane = f.lane AND class > f.class
				ORDER BY class, id LIMIT 1
			) head
			WHERE f.n < $1
		)
		SELECT tenant, lane, class, id, quota FROM front WHERE n > 0`
	// With "class = $3" the primary key would give this order too, and the planner might walk it
	// through every other job.
	waitingSQL = selectQueuedSQL + `
		WHERE worker = '' AND tenant = $1 AND lane = $2 AND class BETWEEN $3 AND $3 AND (class, id) >= ($3, $4) AND NOT cancel
		ORDER BY class, id LIMIT $5`
)

// readingFronts starts a batch that reads the fronts of lines. A plan made while the queue was
// short could otherwise gather a whole line first, and go on doing so once it is long.
func readingFronts() *pgx.Batch {
	batch := &pgx.Batch{}
	batch.Queue(`SELECT set_config('enable_sort', 'off', true), set_config('enable_bitmapscan', 'off', true)`)
	return batch
}

// Renew extends the lease, and in the same round trip notes how the workers stand and surveys the queue.
// It asks about the charged jobs, which workers hold.
func (l *Lease) Renew(ctx context.Context, sightings []Sighting, charged []uuid.UUID) (survey Survey, err error) {
	var front Front
	var quota []byte
	survey.Quotas = map[string]*sandqv1.Quota{}
	batch := readingFronts()
	batch.Queue(frontsSQL, MaxClasses).Query(eachRow([]any{&front.Tenant, (*int16)(&front.Lane), (*int64)(&front.Class), &front.From, &quota}, func() error {
		survey.Fronts, survey.Quotas[front.Tenant] = append(survey.Fronts, front), &sandqv1.Quota{}
		return proto.Unmarshal(quota, survey.Quotas[front.Tenant])
	}))
	var call FirstCall
	batch.Queue(firstCallsSQL).Query(eachRow([]any{&call.Session, &call.ID, &call.Tenant, &quota}, func() error {
		survey.Calls, survey.Quotas[call.Tenant] = append(survey.Calls, call), &sandqv1.Quota{}
		return proto.Unmarshal(quota, survey.Quotas[call.Tenant])
	}))
	batch.Queue(`SELECT worker_id FROM drains`).Query(func(rows pgx.Rows) (err error) {
		survey.Drains, err = pgx.CollectRows(rows, pgx.RowTo[uuid.UUID])
		return err
	})
	batch.Queue(selectQueuedSQL + `WHERE cancel`).Query(collectQueued(&survey.Cancelled))
	if len(charged) > 0 {
		batch.Queue(selectQueuedSQL+`WHERE id = ANY($1) AND losses = 0`, charged).Query(collectQueued(&survey.Cleared))
	}
	l.renew(batch)
	l.note(batch, sightings)
	if err := l.store.pool.SendBatch(ctx, batch).Close(); err != nil {
		return Survey{}, fmt.Errorf("renewing the lease: %w", err)
	}
	return survey, nil
}

// Waiting makes reads in one round trip.
func (l *Lease) Waiting(ctx context.Context, reads []Read) ([][]QueuedJob, error) {
	jobs := make([][]QueuedJob, len(reads))
	batch := readingFronts()
	for i, r := range reads {
		from := cmp.Or(r.From, firstID(time.Time{})) // uuid.Nil would be NULL.
		batch.Queue(waitingSQL, r.Tenant, int16(r.Lane), int64(r.Class), from, r.Limit).Query(collectQueued(&jobs[i]))
	}
	if err := l.store.pool.SendBatch(ctx, batch).Close(); err != nil {
		return nil, fmt.Errorf("reading the queue: %w", err)
	}
	return jobs, nil
}
