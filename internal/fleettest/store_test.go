//go:build linux

package fleettest

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func handout(id uuid.UUID) *store.Step {
	w := store.Worker{ID: uuid.New(), Offer: &fleetv1.Offer{Name: "w"}}
	job := store.QueuedJob{ID: id, Line: store.Line{Tenant: tenant}, Attempt: 1, WorkerID: w.ID, Assignment: 1}
	return &store.Step{Joined: []store.Worker{w}, Handouts: []store.Handout{{Worker: w, Assignments: []*store.Assignment{{Job: job}}}}}
}

func TestADeposedSchedulerCommitsNothing(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	id := f.submit(1, "job")[0]
	old, err := f.store.AcquireLease(t.Context(), "old", 0)
	require.NoError(t, err)
	current, err := f.store.AcquireLease(t.Context(), "current", time.Hour)
	require.NoError(t, err)

	require.ErrorIs(t, old.Commit(t.Context(), handout(id)), store.ErrDeposed)
	_, err = old.Renew(t.Context(), nil, nil)
	require.ErrorIs(t, err, store.ErrDeposed)
	require.NoError(t, old.Release(t.Context()))
	_, err = f.store.AcquireLease(t.Context(), "old", time.Hour)
	require.ErrorIs(t, err, store.ErrLeaseHeld)
	require.Equal(t, "accepted", f.story(id))

	require.NoError(t, current.Commit(t.Context(), handout(id)))
	require.Equal(t, "accepted, assigned 1 w", f.story(id))
}

func TestAJobNoLongerWaitingIsNeitherAssignedNorAudited(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	ids := f.submit(1, "cancelled", "assigned")
	lease, err := f.store.AcquireLease(t.Context(), "leader", time.Hour)
	require.NoError(t, err)
	_, err = f.store.Cancel(t.Context(), submitter, submitter.Own(), ids[0])
	require.NoError(t, err)
	require.NoError(t, lease.Commit(t.Context(), handout(ids[1])))

	for _, id := range ids {
		before, step := f.story(id), handout(id)
		require.NoError(t, lease.Commit(t.Context(), step))
		require.Nil(t, step.Handouts[0].Assignments[0].Spec)
		require.Equal(t, before, f.story(id))
	}
}

func TestALateResultIsAuditedOnceAndOnlyIfItsAttemptWasLost(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	id := f.submit(3, "job")[0]
	lease, err := f.store.AcquireLease(t.Context(), "leader", time.Hour)
	require.NoError(t, err)
	assigned, late := handout(id), &store.Step{Late: []store.LateResult{{ID: id, Attempt: 1}}}
	lost := &store.Step{Setbacks: []store.Setback{{Job: assigned.Handouts[0].Assignments[0].Job, Worker: "w", Cause: "silence"}}}
	for _, step := range []*store.Step{assigned, late, lost, late, late} {
		require.NoError(t, lease.Commit(t.Context(), step))
	}
	require.Equal(t, "accepted, assigned 1 w, lost 1 w, stale 1 w STATE_UNSPECIFIED", f.story(id))
}

func TestAJobDoesNotEndLostOnLossesThatACheckpointHasReset(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	ctx, id := t.Context(), f.submit(2, "job")[0]
	lease, err := f.store.AcquireLease(ctx, "leader", time.Hour)
	require.NoError(t, err)
	assigned := handout(id)
	require.NoError(t, lease.Commit(ctx, assigned))
	f.query(`UPDATE queue SET losses = 1`)
	survey, err := lease.Renew(ctx, nil, []uuid.UUID{id})
	require.NoError(t, err)
	require.Empty(t, survey.Cleared)
	f.query(`UPDATE queue SET losses = 0`)
	survey, err = lease.Renew(ctx, nil, []uuid.UUID{id})
	require.NoError(t, err)
	require.Len(t, survey.Cleared, 1)
	f.query(`UPDATE queue SET losses = 1`)

	// The reset commits only once the scheduler has begun to give the attempt up.
	saver, err := pgconn.Connect(ctx, f.database)
	require.NoError(t, err)
	defer saver.Close(ctx)
	require.NoError(t, saver.Exec(ctx, `BEGIN; UPDATE queue SET losses = 0`).Close())
	step := &store.Step{
		Setbacks: []store.Setback{{Job: assigned.Handouts[0].Assignments[0].Job, Worker: "w", Cause: "silence", Final: true}},
		Endings:  []*store.Ending{{ID: id, Tenant: tenant, Attempt: 1, Worker: "w", Outcome: fleetv1.Unrun(sandqv1.State_LOST, "")}},
	}
	committed := make(chan error, 1)
	go func() { committed <- lease.Commit(ctx, step) }()
	f.awaitLockWait()
	require.NoError(t, saver.Exec(ctx, `COMMIT`).Close())
	require.NoError(t, <-committed)

	require.False(t, step.Setbacks[0].Final)
	require.Equal(t, "accepted, assigned 1 w, lost 1 w", f.story(id))
	require.Equal(t, []string{"1"}, f.query(`SELECT losses::text FROM queue WHERE worker = ''`))
}

func (f *fleet) awaitLockWait() {
	f.await("a backend waits for a lock", func() bool {
		return len(f.query(`SELECT state FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`)) > 0
	})
}

func TestASurveyFindsEachClassOfALineUpToItsBound(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.query(`
		INSERT INTO queue (id, class, cpus, memory_mb, max_attempts, lane, tenant, runtime, spec_mac)
		SELECT lpad(to_hex(n), 32, '0')::uuid, (n - 1) / 3, 1, 1, 3, 1, 'acme', 'python', '' FROM generate_series(1, 600) n`)
	call := f.submit(3, "job")[0]
	lease, err := f.store.AcquireLease(t.Context(), "leader", time.Hour)
	require.NoError(t, err)
	survey, err := lease.Renew(t.Context(), nil, nil)
	require.NoError(t, err)

	want := []store.Front{{Line: store.Line{Tenant: tenant}, Class: store.Need{Runtime: "python", CPUs: 1, MemoryMB: 1}.Class(), From: call}}
	for class := range store.Class(store.MaxClasses) {
		first := uuid.MustParse(fmt.Sprintf("%032x", 3*class+1))
		want = append(want, store.Front{Line: store.Line{Tenant: tenant, Lane: store.BatchLane}, Class: class, From: first})
	}
	require.ElementsMatch(t, want, survey.Fronts)
	jobs, err := lease.Waiting(t.Context(), []store.Read{{Front: want[5], Limit: 10}})
	require.NoError(t, err)
	require.Len(t, jobs[0], 3)
}

// A connection plans each statement once, from whatever the statistics said at the time.
func TestNoPlanWalksTheBacklog(t *testing.T) {
	t.Parallel()
	const backlog = 20_000
	const fill = `
		INSERT INTO queue (id, cpus, memory_mb, max_attempts, lane, tenant, runtime, spec_mac)
		SELECT lpad(to_hex(n), 32, '0')::uuid, 1, 1, 3, 1, 'acme', 'python', '' FROM generate_series($1::integer, $2) n`
	for _, atPlanning := range []int{0, 1, 30, 500, backlog / 2} {
		t.Run(strconv.Itoa(atPlanning), func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			f.query(`ALTER TABLE queue SET (autovacuum_enabled = false)`)
			f.query(fill, 1, atPlanning)
			f.query(`VACUUM ANALYZE queue`)
			db, err := store.Open(t.Context(), f.database+"&pool_max_conns=1&application_name=probe", f.keys)
			require.NoError(t, err)
			defer db.Close()
			lease, err := db.AcquireLease(t.Context(), "leader", time.Hour)
			require.NoError(t, err)

			f.useEveryStatement(lease)
			f.query(fill, atPlanning+1, backlog)
			f.useEveryStatement(lease)

			db.Close() // A backend publishes its counts as it exits.
			f.await("the backend exits", func() bool {
				return len(f.query(`SELECT state FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'sandq probe'`)) == 0
			})
			read, err := strconv.Atoi(f.query(`
				SELECT (seq_tup_read + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = 'queue'))::text
				FROM pg_stat_user_tables WHERE relname = 'queue'`)[0])
			require.NoError(t, err)
			require.Positive(t, read)
			require.Less(t, read, backlog/20)
		})
	}
}

func (f *fleet) useEveryStatement(lease *store.Lease) {
	ctx, id := f.t.Context(), f.submit(3, "job")[0]
	_, err := lease.Renew(ctx, nil, []uuid.UUID{id})
	require.NoError(f.t, err)
	batch := store.Line{Tenant: tenant, Lane: store.BatchLane}
	_, err = lease.Waiting(ctx, []store.Read{
		{Front: store.Front{Line: store.Line{Tenant: tenant}}, Limit: 10},
		{Front: store.Front{Line: batch}, Limit: 10},
		{Front: store.Front{Line: batch, Class: 1}, Limit: 10},
	})
	require.NoError(f.t, err)
	assigned := handout(id)
	ending := &store.Ending{ID: id, Tenant: tenant, Attempt: 1, Outcome: fleetv1.Unrun(sandqv1.State_REJECTED, "")}
	for _, step := range []*store.Step{
		assigned, {Setbacks: []store.Setback{{Job: assigned.Handouts[0].Assignments[0].Job}}}, {Endings: []*store.Ending{ending}},
	} {
		require.NoError(f.t, lease.Commit(ctx, step))
	}
	require.True(f.t, ending.Recorded)
}

func TestAJobThatWasAlteredWhileItWaitedIsNotRun(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	ids := f.submit(3, "honest", "forged")
	f.query(`UPDATE executions SET spec = (SELECT spec FROM executions WHERE id = $2) WHERE id = $1 RETURNING ''`, ids[0], ids[1])
	f.startScheduler(f.bus, f.database)
	f.startWorker(f.bus, "w", 1)
	f.requireStory(ids[0], "accepted, assigned 1 w, finished 1 w REJECTED")
	require.Zero(t, f.started(ids[0]))
}
