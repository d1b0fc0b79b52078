//go:build linux

package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (n *node) add(ctx context.Context, request *sandqv1.AddBatchJobsRequest) (*sandqv1.Batch, error) {
	stream, err := n.api.AddBatchJobs(ctx)
	if err != nil {
		return nil, err
	}
	if err := stream.Send(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return stream.CloseAndRecv()
}

func (r *rig) batch(closed bool, jobs ...*sandqv1.Job) string {
	id := must(r.api.CreateBatch(r.admin, &sandqv1.CreateBatchRequest{}))(r.t).Id
	must(r.add(r.admin, &sandqv1.AddBatchJobsRequest{BatchId: id, Jobs: jobs, Close: closed}))(r.t)
	return id
}

func (r *rig) members(batch string) []string {
	rows, _ := r.sql.Query(r.t.Context(), "SELECT id::text FROM executions WHERE batch_id = $1 ORDER BY batch_index", batch)
	return must(pgx.CollectRows(rows, pgx.RowTo[string]))(r.t)
}

func drain[M any](stream interface{ Recv() (M, error) }, err error) (messages []M, _ error) {
	for err == nil {
		var message M
		if message, err = stream.Recv(); err == nil {
			messages = append(messages, message)
		}
	}
	if errors.Is(err, io.EOF) {
		return messages, nil
	}
	return messages, err
}

func (r *rig) results(batch string, order sandqv1.Order, offset int32) (all []*sandqv1.Execution, _ error) {
	messages, err := drain(r.api.StreamBatchResults(r.admin, &sandqv1.StreamBatchResultsRequest{Id: batch, Order: order, Offset: offset}))
	for _, message := range messages {
		all = append(all, message.Executions...)
	}
	return all, err
}

func positions(executions []*sandqv1.Execution) (indexes []int32) {
	for _, e := range executions {
		indexes = append(indexes, e.BatchIndex)
	}
	return indexes
}

func many(n int) []*sandqv1.Job { return slices.Repeat([]*sandqv1.Job{python("1")}, n) }

func TestResultsComeInTheOrderAskedForAndResume(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	batch := r.batch(true, many(4)...)
	live := later(func() ([]*sandqv1.Execution, error) { return r.results(batch, sandqv1.Order_BY_POSITION, 0) })
	ids := r.members(batch)
	for _, i := range []int{2, 0, 3, 1} {
		require.Empty(t, r.assign(ids[i]).Outputs, "a batch's job returns no files unasked")
		r.bus.Finished(r.record(ids[i], printed(fmt.Sprint(i))))
	}
	require.Equal(t, []int32{0, 1, 2, 3}, positions(must(live())(t)))
	for i, e := range must(live())(t) {
		require.Equal(t, fmt.Sprint(i), e.Result.Stdout)
	}
	require.Equal(t, []int32{2, 0, 3, 1}, positions(must(r.results(batch, sandqv1.Order_BY_COMPLETION, 0))(t)))
	require.Equal(t, []int32{3, 1}, positions(must(r.results(batch, sandqv1.Order_BY_COMPLETION, 2))(t)))
	require.Equal(t, []int32{3}, positions(must(r.results(batch, sandqv1.Order_BY_POSITION, 3))(t)))
	require.Empty(t, must(r.results(batch, sandqv1.Order_BY_POSITION, 1<<31-1))(t))
}

func TestLargeResultsAreSpreadOverMessages(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const jobs, size = 12, 600 << 10
	batch := r.batch(true, many(jobs)...)
	for _, id := range r.members(batch) {
		r.finish(id, printed(strings.Repeat("x", size)))
	}
	received := 0
	for _, message := range must(drain(r.api.StreamBatchResults(r.admin, &sandqv1.StreamBatchResultsRequest{Id: batch})))(t) {
		require.LessOrEqual(t, len(message.Executions), 2)
		for _, e := range message.Executions {
			require.EqualValues(t, received, e.BatchIndex)
			require.Len(t, e.Result.Stdout, size)
			received++
		}
	}
	require.Equal(t, jobs, received)
}

func TestOverlappingAddsOnTwoGatewaysFillEachPositionOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	nodes := []*node{r.node, r.startGateway()}
	batch := r.batch(false)
	var senders []func() (*sandqv1.Batch, error)
	for i, step := range []int32{4, 6, 10, 15} {
		senders = append(senders, later(func() (last *sandqv1.Batch, err error) {
			for offset := int32(0); offset < 60 && err == nil; offset += step {
				request := &sandqv1.AddBatchJobsRequest{BatchId: batch, Offset: offset, Jobs: many(int(step)), Close: offset+step == 60}
				request.Jobs[0] = &sandqv1.Job{Language: "cobol"}
				last, err = nodes[i%2].add(r.admin, request)
			}
			return last, err
		}))
	}
	for _, sender := range senders {
		last := must(sender())(t)
		require.EqualValues(t, 60, last.Size)
		require.EqualValues(t, r.count("results"), last.Finished)
	}
	require.Equal(t, 60, r.count("queue")+r.count("results"))
	require.Equal(t, 60, r.count("audit_entries WHERE type IN ('execution.accepted', 'execution.refused')"))
	r.checkLog()
}

func TestAMessageThatDoesNotFitTheBatchStoresNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	open, closed := r.batch(false, many(2)...), r.batch(true, many(2)...)
	large := []*sandqv1.Job{python(strings.Repeat("#", 1<<20))}
	for _, c := range []struct {
		request *sandqv1.AddBatchJobsRequest
		code    codes.Code
		words   string
	}{
		{&sandqv1.AddBatchJobsRequest{BatchId: open, Offset: 3, Jobs: large}, codes.FailedPrecondition, "offset 2"},
		{&sandqv1.AddBatchJobsRequest{BatchId: open, Offset: 3, Close: true}, codes.FailedPrecondition, "offset 2"},
		{&sandqv1.AddBatchJobsRequest{BatchId: closed, Offset: 1, Jobs: many(2)}, codes.FailedPrecondition, "closed"},
		{&sandqv1.AddBatchJobsRequest{BatchId: open, Offset: -1, Jobs: many(1)}, codes.InvalidArgument, "offset"},
		{&sandqv1.AddBatchJobsRequest{BatchId: open, Jobs: many(sandqv1.MaxJobsPerMessage + 1)}, codes.InvalidArgument, "jobs"},
		{&sandqv1.AddBatchJobsRequest{BatchId: open, Jobs: many(1), OversizeJobBytes: 1 << 40}, codes.InvalidArgument, "oversize_job_bytes"},
		{&sandqv1.AddBatchJobsRequest{Jobs: many(1)}, codes.InvalidArgument, "batch_id"},
	} {
		requireStatus(t, errorOf(r.add(r.admin, c.request)), c.code, c.words)
	}
	require.Equal(t, 4, r.count("executions"))
	require.Zero(t, r.count("chunks"))
}

func TestAJobThatCannotBeAcceptedIsRejectedAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	batch := r.batch(false,
		&sandqv1.Job{Language: "co\x00bol", Labels: map[string]string{"task": "7"}},
		&sandqv1.Job{Language: "bash", Labels: map[string]string{"a": "\x00"}, EndUser: "\x00"},
		&sandqv1.Job{Language: "bash", Code: strings.Repeat("#", 1<<20), Files: []*sandqv1.InputFile{{Path: "a", FileId: "0199aaaa-0000-7000-8000-000000000000"}}},
		&sandqv1.Job{Language: "bash", RequestId: "not consulted\x00"})
	must(r.add(r.admin, &sandqv1.AddBatchJobsRequest{BatchId: batch, Offset: 4, OversizeJobBytes: 1 << 30, Close: true}))(t)
	r.finish(r.awaitQueued(), &fleetv1.Outcome{State: sandqv1.State_FAILED, ExitCode: 1})

	results := must(r.results(batch, sandqv1.Order_BY_POSITION, 0))(t)
	for i, words := range []string{"language", "labels", "files[0].file_id", "", "32 MiB"} {
		require.Contains(t, results[i].Result.Message, words)
	}
	require.Equal(t, map[string]string{"task": "7"}, results[0].Labels)
	progress := must(r.api.GetBatch(r.admin, &sandqv1.GetBatchRequest{Id: batch}))(t)
	require.Equal(t, map[string]int32{"REJECTED": 4, "FAILED": 1}, progress.States)
	require.Zero(t, r.count("chunks"))
}

func TestCreatingABatchAgainGivesTheFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	create := func(ctx context.Context, id string) string {
		return must(r.api.CreateBatch(ctx, &sandqv1.CreateBatchRequest{RequestId: id}))(t).Id
	}
	require.Equal(t, create(r.admin, "a"), create(r.admin, "a"))
	require.NotEqual(t, create(r.admin, ""), create(r.admin, ""))
	require.NotEqual(t, create(r.admin, "a"), create(r.principal("bob", sandqv1.Role_SUBMITTER), "a"))
}
