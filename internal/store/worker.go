package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A live worker's row is at most a heartbeat and a survey old, which is a third of this.
const silentAfter = 3 * time.Second

// A Sighting is how a worker stands, for people to see. No decision rests on it.
type Sighting struct {
	ID uuid.UUID
	// Age is how long ago it was heard.
	Age   time.Duration
	Phase fleetv1.Phase
	// CPUs and MemoryMB are what its Running jobs asked for.
	CPUs, MemoryMB, Running, Waiting int32
}

// A new leader may know less than the row does of when a worker was heard, and in what phase.
const noteSQL = `
	UPDATE workers w
	SET heard_time = greatest(w.heard_time, clock_timestamp() - s.age), phase = greatest(w.phase, s.phase),
	    cpus = s.cpus, memory_mb = s.memory_mb, running = s.running, waiting = s.waiting
	FROM unnest($2::uuid[], $3::interval[], $4::smallint[], $5::integer[], $6::integer[], $7::integer[], $8::integer[])
		AS s (id, age, phase, cpus, memory_mb, running, waiting)
	WHERE w.id = s.id AND EXISTS (SELECT FROM lease WHERE epoch = $1)`

func (l *Lease) note(batch *pgx.Batch, sightings []Sighting) {
	batch.Queue(noteSQL, l.Epoch,
		column(sightings, func(s Sighting) uuid.UUID { return s.ID }),
		column(sightings, func(s Sighting) time.Duration { return s.Age }),
		column(sightings, func(s Sighting) int16 { return int16(s.Phase) }),
		column(sightings, func(s Sighting) int32 { return s.CPUs }),
		column(sightings, func(s Sighting) int32 { return s.MemoryMB }),
		column(sightings, func(s Sighting) int32 { return s.Running }),
		column(sightings, func(s Sighting) int32 { return s.Waiting }))
}

const workersSQL = `
	SELECT id::text, offer, heard_time, cpus, memory_mb, running, waiting,
	       heard_time < now() - $1::interval, phase = $2 OR EXISTS (SELECT FROM drains WHERE worker_id = id)
	FROM workers WHERE phase <> $3 ORDER BY id`

// Workers lists the workers that have not said goodbye, by name.
func (s *Store) Workers(ctx context.Context) ([]*sandqv1.Worker, error) {
	rows, _ := s.pool.Query(ctx, workersSQL, silentAfter, int16(fleetv1.Phase_DRAINING), int16(fleetv1.Phase_GONE))
	workers, err := pgx.CollectRows(rows, scanWorker)
	if err != nil {
		return nil, fmt.Errorf("listing workers: %w", err)
	}
	slices.SortStableFunc(workers, func(a, b *sandqv1.Worker) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return workers, nil
}

func scanWorker(row pgx.CollectableRow) (*sandqv1.Worker, error) {
	w, offer := &sandqv1.Worker{State: sandqv1.WorkerState_UP, Runtimes: map[string]string{}}, &fleetv1.Offer{}
	var encoded []byte
	var heard time.Time
	var silent, draining bool
	err := row.Scan(&w.Id, &encoded, &heard, &w.CpusInUse, &w.MemoryMbInUse, &w.RunningJobs, &w.WaitingJobs, &silent, &draining)
	if err == nil {
		err = proto.Unmarshal(encoded, offer)
	}
	w.Name, w.Cpus, w.MemoryMb, w.Labels = offer.GetName(), offer.GetCpus(), offer.GetMemoryMb(), offer.GetLabels()
	w.DiskMb, w.HeardTime = offer.GetDiskMb(), timestamppb.New(heard)
	for _, runtime := range offer.GetRuntimes() {
		w.Runtimes[runtime.GetName()] = runtime.GetVersion()
	}
	switch {
	case silent:
		w.State = sandqv1.WorkerState_SILENT
	case draining:
		w.State = sandqv1.WorkerState_DRAINING
	}
	return w, err
}

// Drain orders the workers of a name to drain, and returns them. Doing so again changes nothing.
func (s *Store) Drain(ctx context.Context, by Actor, name string) ([]*sandqv1.Worker, error) {
	workers, err := s.Workers(ctx)
	if err != nil {
		return nil, err
	}
	workers = slices.DeleteFunc(workers, func(w *sandqv1.Worker) bool { return w.GetName() != name })
	if len(workers) == 0 {
		return nil, fmt.Errorf("worker %.255q: %w", name, ErrNotFound)
	}
	err = s.transact(ctx, func(t *tx) error {
		t.expectEntries(by.Tenant)
		var id uuid.UUID
		t.queue(`INSERT INTO drains SELECT unnest($1::text[])::uuid ON CONFLICT DO NOTHING RETURNING worker_id`,
			column(workers, (*sandqv1.Worker).GetId),
		).Query(eachRow([]any{&id}, func() error {
			t.append(by.Tenant, uuid.Nil, audit.WorkerDrained{By: t.actor(by.Tenant, by), Worker: name, WorkerID: id})
			return nil
		}))
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("draining %q: %w", name, err)
	}
	for _, w := range workers {
		w.State = max(w.GetState(), sandqv1.WorkerState_DRAINING)
	}
	return workers, nil
}
