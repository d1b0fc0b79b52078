//go:build linux

package gateway

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/internal/devstack/postgres"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestAnswersMadeWithoutReadingAgreeWithTheRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := &sandqv1.Job{Language: "PY", Code: "1", Labels: map[string]string{"k": `"é'`}, EndUser: "ann"}
	running := later(func() (*sandqv1.Execution, error) { return r.api.RunExecution(r.admin, job) })
	id := r.awaitQueued()
	require.Equal(t, []string{"**"}, r.assign(id).Outputs)
	require.Equal(t, sandqv1.State_RUNNING, r.get(id).State)
	r.bus.Finished(r.record(id, printed("a\xff\xfeb")))

	ran := must(running())(t)
	require.Equal(t, "a\uFFFD\uFFFDb", ran.Result.Stdout)
	require.Equal(t, []byte("a\xff\xfeb"), ran.Result.StdoutBytes)
	requireSame(t, r.get(id), ran)

	submitted := must(r.api.SubmitExecution(r.admin, job))(t)
	requireSame(t, r.get(submitted.Id), submitted)
}

func TestARunIsAnsweredFromTheNoticeAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	announced := make(chan *fleetv1.Submitted, 1)
	require.NoError(t, r.bus.OnSubmitted(t.Context(), "test", func(n *fleetv1.Submitted) { announced <- n }))
	running := later(func() (*sandqv1.Execution, error) { return r.api.RunExecution(r.admin, python("1")) })
	job := (<-announced).Job
	require.Equal(t, 1, r.count("audit_entries WHERE type = 'execution.accepted'"), "announced before it was committed")

	// Postgres never hears of this ending.
	r.bus.Finished(&fleetv1.Finished{Executions: []*fleetv1.FinishedExecution{{ExecutionId: job.ExecutionId, Outcome: printed("hi")}}})
	require.Equal(t, "hi", must(running())(t).Result.Stdout)
}

func TestLosingNATSCostsOnlyTime(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	batch := r.batch(true, python("1"))
	following := later(func() ([]*sandqv1.Execution, error) { return r.results(batch, sandqv1.Order_BY_POSITION, 0) })
	r.eventually(func() bool { return len(r.gateway.service.waiters.batches.ids()) == 1 })
	r.nats.Close()
	r.finish(r.awaitQueued(), printed("batch"))
	require.Equal(t, "batch", must(following())(t)[0].Result.Stdout)

	running := later(func() (*sandqv1.Execution, error) { return r.api.RunExecution(r.admin, python("1")) })
	r.finish(r.awaitQueued(), printed("single"))
	require.Equal(t, "single", must(running())(t).Result.Stdout)
}

func TestRacingRepeatsOnTwoGatewaysRunOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	nodes := []*node{r.node, r.startGateway()}
	const jobs, repeats = 25, 8
	var calls []func() (*sandqv1.Execution, error)
	for i := range jobs * repeats {
		job := &sandqv1.Job{Language: "bash", RequestId: fmt.Sprint(i % jobs)}
		calls = append(calls, later(func() (*sandqv1.Execution, error) { return nodes[i%2].api.SubmitExecution(r.admin, job) }))
	}
	for i, call := range calls {
		require.Equal(t, must(calls[i%jobs]())(t).Id, must(call())(t).Id)
	}
	require.Equal(t, jobs, r.count("queue"))
	require.Equal(t, jobs, r.count("audit_entries WHERE type = 'execution.accepted'"))
	r.checkLog()
}

func TestARequestIDBelongsToOneJobOfOnePrincipal(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := &sandqv1.Job{Language: "bash", Code: "true", RequestId: "once"}
	id := r.submit(job)
	r.finish(id, printed("first"))
	require.Equal(t, "first", must(r.api.RunExecution(r.admin, job))(t).Result.Stdout)
	require.NotEqual(t, id, must(r.api.SubmitExecution(r.principal("bob", sandqv1.Role_SUBMITTER), job))(t).Id)

	job.Stdin = strings.Repeat("large", 1<<20)
	requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, job)), codes.AlreadyExists, "request_id", id)
	require.Zero(t, r.count("chunks")+r.count("blobs"), "the refused job left its content behind")
}

func TestCallersThatArriveDuringACommitShareTheNext(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	holder := must(r.sql.Begin(t.Context()))(t)
	must(holder.Exec(t.Context(), "SELECT FROM audit_logs FOR UPDATE"))(t)
	var calls []func() (*sandqv1.Execution, error)
	for range 1 + maxGroup + 1 {
		calls = append(calls, later(func() (*sandqv1.Execution, error) { return r.api.SubmitExecution(r.admin, python("1")) }))
	}
	accepts := r.gateway.service.accepts
	r.eventually(func() bool {
		accepts.mu.Lock()
		defer accepts.mu.Unlock()
		return len(accepts.lines[tenant]) == 3
	})
	require.NoError(t, holder.Rollback(t.Context()))
	for _, call := range calls {
		must(call())(t)
	}
	require.Equal(t, 3, r.count("(SELECT DISTINCT xmin::text FROM executions) commits"))
}

func TestAJobIsNotAcceptedIfItsEntryCannotBeWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.exec("ALTER TABLE audit_entries ADD CONSTRAINT secret_detail CHECK (type <> 'execution.accepted')")
	_, err := r.api.SubmitExecution(r.admin, python("1"))
	requireStatus(t, err, codes.Internal)
	require.NotContains(t, err.Error(), "secret_detail")
	require.Zero(t, r.count("executions")+r.count("queue"))

	r.exec("ALTER TABLE audit_entries DROP CONSTRAINT secret_detail")
	r.submit(python("1"))
	r.checkLog()
}

func TestTheLargestJobIsTakenAndTheNextIsRefusedInPlainWords(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := &sandqv1.Job{Language: "bash", StdinBytes: make([]byte, sandqv1.MaxJobBytes)}
	job.StdinBytes = job.StdinBytes[proto.Size(job)-sandqv1.MaxJobBytes:]
	require.EqualValues(t, len(job.StdinBytes), r.assign(r.submit(job)).Stdin.Size)
	job.StdinBytes = append(job.StdinBytes, 0)
	requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, job)), codes.InvalidArgument, "32 MiB", "file_id")
}

func TestARequestThatWouldSwellInMemoryIsRefusedUndecoded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	swollen := &sandqv1.Job{Language: "bash", Args: make([]string, sandqv1.MaxRequestValues)}
	_, err := r.add(r.admin, &sandqv1.AddBatchJobsRequest{BatchId: r.batch(false), Jobs: []*sandqv1.Job{swollen}})
	require.ErrorContains(t, err, "send fewer")

	items := strings.Repeat("{},", sandqv1.MaxRequestValues) + "{}"
	_, reply, _ := r.curl("POST", "/v1/executions", `{"files": [`+items+`]}`)
	require.Contains(t, reply, "send fewer")
	r.json("POST", "/v1/executions", `{"language": "sh", "stdin": "\\\"`+items+`"}`)
}

func TestAJobAtEveryLimitStillFitsAMessage(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	job := python(strings.Repeat("#", 100<<10))
	for range 16384 {
		job.Args = append(job.Args, strings.Repeat("a", 16))
	}
	for i := range 1000 {
		job.Files = append(job.Files, &sandqv1.InputFile{Path: fmt.Sprintf("%0200d/%061d", i, i), Text: fmt.Sprintf("%0100d", i), Executable: true})
	}
	for range 64 {
		job.Outputs = append(job.Outputs, strings.Repeat("g", 1024))
	}
	require.LessOrEqual(t, proto.Size(r.assign(r.submit(job))), maxSpecBytes)
}

func TestAWaitThatTimesOutAnswersWithTheExecutionAsItStands(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id := r.submit(python("1"))
	wait := func(seconds float64) (*sandqv1.Execution, error) {
		return r.api.WaitExecution(r.admin, &sandqv1.WaitExecutionRequest{Id: id, TimeoutSeconds: seconds})
	}
	require.Equal(t, sandqv1.State_QUEUED, must(wait(1e-12))(t).State)
	requireStatus(t, errorOf(wait(-1)), codes.InvalidArgument, "timeout_seconds")
	requireStatus(t, errorOf(wait(math.NaN())), codes.InvalidArgument, "timeout_seconds")

	waiting := later(func() (*sandqv1.Execution, error) { return wait(math.Inf(1)) })
	r.eventually(func() bool { return len(r.gateway.service.waiters.executions.ids()) == 1 })
	r.finish(id, printed("done"))
	requireSame(t, r.get(id), must(waiting())(t))
}

func TestShutdownTellsAWaiterWhatToComeBackFor(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	running := later(func() (*sandqv1.Execution, error) { return r.api.RunExecution(r.admin, python("1")) })
	id := r.awaitQueued()
	r.stop()
	requireStatus(t, errorOf(running()), codes.Unavailable, id)
}

func TestPostgresBeingAwayIsUnavailable(t *testing.T) {
	t.Parallel()
	cluster := must(postgres.Start(t.Context(), t.TempDir()))(t)
	r := newRigOn(t, cluster.URL())
	id := r.submit(python("1"))
	require.NoError(t, cluster.Stop())

	// The first calls find dead connections in the pool, and the later ones cannot make any.
	for range 10 {
		requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, python("1"))), codes.Unavailable, "database")
		requireStatus(t, errorOf(r.api.GetExecution(r.admin, &sandqv1.GetExecutionRequest{Id: id})), codes.Unavailable, "database")
	}
	r.eventually(func() bool {
		reply, _ := healthv1.NewHealthClient(r.conn).Check(t.Context(), &healthv1.HealthCheckRequest{})
		return reply.GetStatus() == healthv1.HealthCheckResponse_NOT_SERVING
	})
	code, _, _ := r.curl("GET", "/healthz", "")
	require.Equal(t, 503, code)
}
