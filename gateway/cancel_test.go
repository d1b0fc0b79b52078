//go:build linux

package gateway

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (r *rig) cancel(id string) *sandqv1.Execution {
	return must(r.api.CancelExecution(r.admin, &sandqv1.CancelExecutionRequest{Id: id}))(r.t)
}

func TestCancellingAQueuedJobEndsItForItsWaiter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	running := later(func() (*sandqv1.Execution, error) { return r.api.RunExecution(r.admin, python("1")) })
	cancelled := r.cancel(r.awaitQueued())
	require.Equal(t, sandqv1.State_CANCELLED, cancelled.State)
	require.EqualValues(t, -1, cancelled.Result.ExitCode)
	requireSame(t, cancelled, must(running())(t))
	requireSame(t, cancelled, r.cancel(cancelled.Id))
	require.Equal(t, []string{"execution.finished", "execution.cancelled", "execution.accepted"}, r.story(cancelled.Id))
}

func TestCancellingARunningJobIsLeftToTheScheduler(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	nudged := make(chan struct{}, 2)
	require.NoError(t, r.bus.OnCancelled(t.Context(), func() { nudged <- struct{}{} }))
	id := r.submit(python("1"))
	r.assign(id)
	require.Equal(t, sandqv1.State_RUNNING, r.cancel(id).State)
	<-nudged
	r.cancel(id)
	require.Equal(t, 1, r.count("queue WHERE cancel"))
	require.Equal(t, []string{"execution.cancelled", "execution.assigned", "execution.accepted"}, r.story(id))
}

func TestCancellingABatchWaitsForARowInUseAndMissesNoJob(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const jobs = 1100
	batch, bystander := r.batch(false, many(jobs)...), r.batch(true, many(1)...)
	ids := r.members(batch)
	r.assign(ids[0])
	holder := must(r.sql.Begin(t.Context()))(t)
	must(holder.Exec(t.Context(), "SELECT FROM queue WHERE id = $1 FOR UPDATE", ids[700]))(t)
	cancelling := later(func() (*sandqv1.Batch, error) {
		return r.api.CancelBatch(r.admin, &sandqv1.CancelBatchRequest{Id: batch})
	})
	r.eventually(func() bool { return r.count("results") >= 998 })
	require.NoError(t, holder.Rollback(t.Context()))

	cancelled := must(cancelling())(t)
	require.True(t, cancelled.Cancelled && cancelled.Closed)
	require.Equal(t, map[string]int32{"CANCELLED": jobs - 1}, cancelled.States)
	require.Equal(t, 1, r.count("queue WHERE cancel"))
	require.Equal(t, sandqv1.State_QUEUED, r.get(r.members(bystander)[0]).State)

	r.bus.Finished(r.record(ids[0], fleetv1.Unrun(sandqv1.State_CANCELLED, "")))
	require.Len(t, must(r.results(batch, sandqv1.Order_BY_COMPLETION, 0))(t), jobs)
	require.Equal(t, jobs, r.count("audit_entries WHERE type = 'execution.cancelled'"))
	r.checkLog()
}

func TestAnotherGatewayFinishesACancelThatWasCutShort(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const jobs = 600
	batch := r.batch(false, many(jobs)...)
	r.stop()
	by := store.Actor{Tenant: tenant, Principal: "admin", Key: store.NewID(), Address: "192.0.2.1"}
	require.NoError(t, r.store.CancelBatch(t.Context(), by, by.Own(), uuid.MustParse(batch)))
	_, progress, err := r.store.CancelPage(t.Context(), uuid.MustParse(batch))
	require.NoError(t, err)
	require.Equal(t, store.Advanced, progress)

	r.node = r.startGateway()
	require.Len(t, must(r.results(batch, sandqv1.Order_BY_POSITION, 0))(t), jobs)
	require.Equal(t, jobs, r.count("audit_entries WHERE type = 'execution.cancelled' AND body::json -> 'by' ->> 'key' = $1", by.Key.String()))
	require.Empty(t, must(r.store.CancellingBatches(t.Context()))(t))
}
