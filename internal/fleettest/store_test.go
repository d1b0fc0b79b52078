//go:build linux

package fleettest

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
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
	_, err = old.Renew(t.Context())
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
