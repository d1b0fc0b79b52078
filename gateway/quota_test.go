//go:build linux

package gateway

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (r *rig) allow(quota *sandqv1.Quota) {
	must(r.api.UpdateTenant(r.admin, &sandqv1.UpdateTenantRequest{Name: tenant, Quota: quota}))(r.t)
}

// requireUsage holds the counters to what a count of the tables gives.
func (r *rig) requireUsage() *sandqv1.Usage {
	r.t.Helper()
	want := &sandqv1.Usage{}
	require.NoError(r.t, r.sql.QueryRow(r.t.Context(), `SELECT
		(SELECT count(*) FROM queue WHERE worker <> ''), (SELECT count(*) FROM queue WHERE worker = ''),
		(SELECT coalesce(sum(length(spec)), 0) FROM executions) + (SELECT coalesce(sum(length(summary || output)), 0) FROM results) +
		(SELECT coalesce(sum(length(data)), 0) FROM chunks)`).Scan(&want.RunningJobs, &want.QueuedJobs, &want.StoredBytes))
	requireSame(r.t, want, must(r.api.GetCaller(r.admin, &sandqv1.GetCallerRequest{}))(r.t).Tenant.Usage)
	return want
}

func requireExhausted(t *testing.T, err error, ceiling string, waitingHelps bool) {
	t.Helper()
	requireStatus(t, err, codes.ResourceExhausted, ceiling)
	delayed := false
	for _, detail := range status.Convert(err).Details() {
		if retry, ok := detail.(*errdetails.RetryInfo); ok {
			delayed = retry.RetryDelay.AsDuration() > 0
		}
	}
	require.Equal(t, waitingHelps, delayed)
}

func TestRacingGatewaysFillAQueueExactly(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.allow(&sandqv1.Quota{QueuedJobs: 25})
	nodes := []*node{r.node, r.startGateway()}
	var calls []func() (*sandqv1.Execution, error)
	for i := range 100 {
		calls = append(calls, later(func() (*sandqv1.Execution, error) { return nodes[i%2].api.SubmitExecution(r.admin, python("1")) }))
	}
	accepted := 0
	for _, call := range calls {
		if _, err := call(); err != nil {
			requireExhausted(t, err, "quota.queued_jobs", true)
		} else {
			accepted++
		}
	}
	require.Equal(t, [3]int{25, 25, 25}, [3]int{accepted, r.count("queue"), r.count("audit_entries WHERE type = 'execution.accepted'")})
	r.assign(r.awaitQueued())
	r.submit(python("1"))
	require.EqualValues(t, 25, r.requireUsage().QueuedJobs)
}

func TestAMessageThatDoesNotFitStoresNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.allow(&sandqv1.Quota{QueuedJobs: 5})
	id := r.batch(false, many(3)...)
	for range 2 { // The second refusal is made without a transaction.
		requireExhausted(t, errorOf(r.add(r.admin, &sandqv1.AddBatchJobsRequest{BatchId: id, Offset: 3, Jobs: many(3), Close: true})), "queued_jobs", true)
	}
	requireExhausted(t, errorOf(r.add(r.admin, &sandqv1.AddBatchJobsRequest{BatchId: id, Offset: 3, Jobs: many(6)})), "fewer jobs", false)
	require.EqualValues(t, 5, must(r.add(r.admin, &sandqv1.AddBatchJobsRequest{BatchId: id, Jobs: many(5)}))(t).Size)
	r.finish(r.members(id)[0], printed("out"))
	r.assign(r.members(id)[1])
	must(r.api.CancelBatch(r.admin, &sandqv1.CancelBatchRequest{Id: id}))(t)
	require.EqualValues(t, 1, r.requireUsage().RunningJobs)
}

func TestARepeatIsAnsweredPastEveryCeiling(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := &sandqv1.Job{Language: "bash", RequestId: "first", Limits: &sandqv1.Limits{Cpus: 2}}
	id := r.submit(job)
	for _, change := range []*sandqv1.UpdateTenantRequest{
		{Name: tenant, Quota: &sandqv1.Quota{QueuedJobs: 1}},
		{Name: tenant, Quota: &sandqv1.Quota{StoredBytes: 1}},
		{Name: tenant, Ceiling: &sandqv1.Limits{Cpus: 1}},
	} {
		must(r.api.UpdateTenant(r.admin, change))(t)
		requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, &sandqv1.Job{Language: "bash", RequestId: "new"})), codes.ResourceExhausted)
		require.Equal(t, id, r.submit(job))
	}
	r.finish(id, printed("a result is never refused"))
	require.Equal(t, id, must(r.api.RunExecution(r.admin, job))(t).Id)
	r.requireUsage()
}

func TestStoredBytesCountEachChunkOnceAndWhatARefusedUploadLeft(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.allow(&sandqv1.Quota{StoredBytes: 4 << 20})
	data := noise(3 << 19)
	must(r.upload(r.admin, data))(t)
	r.submit(&sandqv1.Job{Language: "bash", StdinBytes: data})
	require.Less(t, r.requireUsage().StoredBytes, int64(2<<20))

	requireExhausted(t, errorOf(r.api.SubmitExecution(r.admin, &sandqv1.Job{Language: "bash", StdinBytes: noise(3 << 20)[1:]})), "stored_bytes", true)
	require.Less(t, r.requireUsage().StoredBytes, int64(2<<20))
	requireExhausted(t, errorOf(r.upload(r.admin, noise(5 << 20)[2:])), "stored_bytes", true)
	require.InDelta(t, 7<<19, r.requireUsage().StoredBytes, 1<<10)
	require.Equal(t, [2]int{1, 1}, [2]int{r.count("uploads"), r.count("queue")})
}

func TestALimitPastTheCeilingRefusesOnlyItsJob(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	greedy := &sandqv1.Job{Language: "bash", Limits: &sandqv1.Limits{Cpus: 65}}
	requireExhausted(t, errorOf(r.api.RunExecution(r.admin, greedy)), "limits.cpus", false)
	members := r.members(r.batch(true, greedy, python("1")))
	require.Contains(t, r.get(members[0]).Result.Message, "limits.cpus")
	require.EqualValues(t, 1, r.requireUsage().QueuedJobs)
}

func TestTheRequestRateBindsOneTenantOnEveryRoute(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other, batch := r.otherTenant(), r.batch(true)
	r.allow(&sandqv1.Quota{RequestsPerSecond: 1})
	r.json("GET", "/v1/caller", "") // The front end's own check of the key is not a second call.
	for _, route := range []string{"GET /v1/caller", "POST /v1/batches", "POST /v1/files", "GET /v1/batches/" + batch + "/results"} {
		method, path, _ := strings.Cut(route, " ")
		r.eventually(func() bool {
			code, reply, header := r.curl(method, path, "")
			return code == http.StatusTooManyRequests && header.Get("Retry-After") == "1" && strings.Contains(reply, "quota.requests_per_second")
		})
	}
	for range 10 {
		must(r.api.SubmitExecution(other, python("1")))(t)
	}
	r.allow(&sandqv1.Quota{RequestsPerSecond: 100})
	r.submit(python("1"))
}

func TestAnUpdateKeepsWhatItDoesNotNameAndIsAuditedInBothLogs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.json("POST", "/v1/tenants", `{"name": "lab", "ceiling": {"wall_seconds": 10, "cpus": 2}, "quota": {"weight": 3, "queued_jobs": 7}}`)
	for _, step := range []struct {
		change     string
		cpuSeconds float64
	}{{`{"cpus": 4}`, 40}, {`{"cpu_seconds": 5}`, 5}, {`{"wall_seconds": 20}`, 5}} {
		updated := r.json("PATCH", "/v1/tenants/lab", fmt.Sprintf(`{"ceiling": %s, "quota": {"running_jobs": 2}}`, step.change))
		require.Subset(t, updated["ceiling"], map[string]any{"cpus": 4.0, "cpu_seconds": step.cpuSeconds})
		require.Subset(t, updated["quota"], map[string]any{"weight": 3.0, "queued_jobs": 7.0, "running_jobs": 2.0})
	}
	requireStatus(t, errorOf(r.api.UpdateTenant(r.admin, &sandqv1.UpdateTenantRequest{Name: "lab", Quota: &sandqv1.Quota{Weight: -1}})),
		codes.InvalidArgument, "quota.weight")
	requireStatus(t, errorOf(r.api.UpdateTenant(r.admin, &sandqv1.UpdateTenantRequest{Name: "nobody"})), codes.NotFound)
	for _, log := range []string{tenant, "lab"} {
		require.Equal(t, 3, r.count(`audit_entries WHERE tenant = $1 AND type = 'tenant.updated' AND body LIKE '%"running_jobs":2,%'`, log))
	}
}
