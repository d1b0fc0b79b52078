//go:build linux

// What the store does for callers of the API is tested through the gateway.
package store_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sandq-dev/sandq/internal/devstack/postgres/postgrestest"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestADatabaseOpensOnlyMigratedAndWithItsOwnKeyring(t *testing.T) {
	t.Parallel()
	ctx, url, keys := t.Context(), postgrestest.Database(t), keyring.New()
	_, err := store.Open(ctx, url, keys)
	require.ErrorContains(t, err, "sandq migrate")

	var migrations errgroup.Group
	for range 2 {
		migrations.Go(func() error { return store.Migrate(ctx, url) })
	}
	require.NoError(t, migrations.Wait())
	for range 2 {
		db, err := store.Open(ctx, url, keys)
		require.NoError(t, err)
		db.Close()
		_, err = store.Open(ctx, url, keyring.New())
		require.ErrorContains(t, err, "another keyring")
	}
}

func TestOfRacingEndingsExactlyOneIsRecorded(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), postgrestest.Database(t)
	require.NoError(t, store.Migrate(ctx, url))
	db, err := store.Open(ctx, url, keyring.New())
	require.NoError(t, err)
	defer db.Close()
	_, err = db.CreateOperator(ctx, &sandqv1.Tenant{Name: "acme", Quota: &sandqv1.Quota{QueuedJobs: 1000, StoredBytes: 1 << 30}})
	require.NoError(t, err)
	lease, err := db.AcquireLease(ctx, "test", time.Hour)
	require.NoError(t, err)
	by := store.Actor{Tenant: "acme", Principal: "admin"}

	for range 20 {
		job := &store.Submission{ID: store.NewID(), By: by, Spec: &fleetv1.Spec{}}
		require.NoError(t, db.Accept(ctx, []*store.Submission{job}))
		ending := func(attempt int32, batch uuid.UUID) *store.Ending {
			return &store.Ending{ID: job.ID, Tenant: "acme", Batch: batch, Attempt: attempt, Outcome: fleetv1.Unrun(sandqv1.State_REJECTED, "")}
		}
		mistaken := []*store.Ending{ending(1, uuid.Nil), ending(0, store.NewID())}
		require.NoError(t, lease.Commit(ctx, &store.Step{Endings: mistaken}))
		require.False(t, mistaken[0].Recorded || mistaken[1].Recorded)

		rejection := ending(0, uuid.Nil)
		var cancelled store.Cancelled
		var race errgroup.Group
		race.Go(func() error { return lease.Commit(ctx, &store.Step{Endings: []*store.Ending{rejection}}) })
		race.Go(func() (err error) {
			cancelled, err = db.Cancel(ctx, by, by.Own(), job.ID)
			return err
		})
		require.NoError(t, race.Wait())
		require.Equal(t, rejection.Recorded, len(cancelled.Ended) == 0)

		execution, err := db.Execution(ctx, by.Own(), job.ID)
		require.NoError(t, err)
		require.Equal(t, rejection.Recorded, execution.Outcome.State == sandqv1.State_REJECTED)
		entries, err := db.Entries(ctx, "acme", &sandqv1.AuditFilter{ExecutionId: job.ID.String(), Types: []string{"execution.finished"}}, store.LogEnd, 10)
		require.NoError(t, err)
		require.Len(t, entries, 1)
	}
}

func TestCreateTimesFollowTheOrderOfIDs(t *testing.T) {
	t.Parallel()
	require.Equal(t, time.UnixMicro(0x0199aaaa0000*1000+524), store.CreateTime(uuid.MustParse("0199aaaa-0000-7800-8000-000000000000")))
	// Ids made in a burst count on past the steps that a millisecond has.
	last, next := uuid.MustParse("0199aaaa-0000-7fff-8000-000000000000"), uuid.MustParse("0199aaaa-0001-7000-8000-000000000000")
	require.True(t, store.CreateTime(last).Before(store.CreateTime(next)))
}
