//go:build linux

package test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// counting returns jobs that each print their position, and what they print.
func counting(n int) (jobs []*sandqv1.Job, want []string) {
	for i := range n {
		jobs, want = append(jobs, python(fmt.Sprintf("print(%d)", i))), append(want, fmt.Sprintln(i))
	}
	return jobs, want
}

func TestABatchsResultsComeInOrderAndCanBeReadAgain(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	jobs, want := counting(600)
	results := collect(t, u.RunBatch(t.Context(), client.Jobs(jobs...)))
	require.Equal(t, want, stdouts(results))
	require.NotEmpty(t, results[len(results)-1].Result.WarmProfile)

	id := results[0].BatchId
	require.Equal(t, ids(results), ids(collect(t, u.Results(t.Context(), id, sandqv1.Order_BY_POSITION))))
	byCompletion := ids(collect(t, u.Results(t.Context(), id, sandqv1.Order_BY_COMPLETION)))
	require.ElementsMatch(t, ids(results), byCompletion)

	stream, err := u.API().StreamBatchResults(t.Context(),
		&sandqv1.StreamBatchResultsRequest{Id: id, Order: sandqv1.Order_BY_COMPLETION, Offset: 598})
	require.NoError(t, err)
	rest, err := stream.Recv()
	require.NoError(t, err)
	require.Equal(t, byCompletion[598:], ids(rest.Executions))
	require.Equal(t, map[string]int32{"SUCCEEDED": 600}, rest.Batch.States)
}

func TestABatchsFirstResultDoesNotWaitForItsLastJob(t *testing.T) {
	t.Parallel()
	answers := make(chan string, 2)
	jobs := func(yield func(*sandqv1.Job, error) bool) {
		if yield(python("print(6)"), nil) {
			yield(python("print(7 * "+<-answers+")"), nil)
		}
	}
	for execution, err := range newTenant(t).RunBatch(t.Context(), jobs) {
		answers <- execution.GetResult().GetStdout()
		require.NoError(t, err)
	}
	require.Equal(t, "42\n", <-answers)
}

func TestJobsSentTwiceToABatchRunOnce(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	batch, err := u.CreateBatch(t.Context(), "")
	require.NoError(t, err)
	jobs, want := counting(20)
	for range 2 {
		require.NoError(t, u.AddJobs(t.Context(), batch, client.Jobs(jobs...)))
	}
	results := collect(t, u.Results(t.Context(), batch.Id, sandqv1.Order_BY_POSITION))
	require.Equal(t, want, stdouts(results))
	require.ElementsMatch(t, ids(results), u.audited("execution.assigned"))
}

func TestAJobThatCannotBeAcceptedIsRejectedAlone(t *testing.T) {
	t.Parallel()
	results := collect(t, newTenant(t).RunBatch(t.Context(), client.Jobs(
		python("1"),
		&sandqv1.Job{Language: "cobol", Code: "1"},
		&sandqv1.Job{Language: "python", Code: "1", StdinBytes: make([]byte, sandqv1.MaxJobBytes)},
		&sandqv1.Job{Language: "python", Code: "1", StdinBytes: make([]byte, sandqv1.MaxRequestBytes)},
		python("1"))))
	require.Equal(t, []string{"SUCCEEDED", "REJECTED", "REJECTED", "REJECTED", "SUCCEEDED"}, states(results))
	require.Contains(t, results[1].Result.Message, "cobol")
	require.Contains(t, results[3].Result.Message, "32 MiB")
}

func TestABatchReturnsOnlyTheFilesAskedFor(t *testing.T) {
	t.Parallel()
	const code = "echo a > a.txt; echo b > b.log"
	results := collect(t, newTenant(t).RunBatch(t.Context(), client.Jobs(
		&sandqv1.Job{Language: "bash", Code: code},
		&sandqv1.Job{Language: "bash", Code: code, Outputs: []string{"*.txt"}})))
	require.Empty(t, results[0].Result.Files)
	require.Equal(t, []string{"a.txt"}, each(results[1].Result.Files, (*sandqv1.OutputFile).GetPath))
	require.Equal(t, "a\n", string(results[1].Result.Files[0].Data))
}

func TestCancellingABatchEndsAllItsJobs(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	batch, err := u.CreateBatch(t.Context(), "")
	require.NoError(t, err)
	require.NoError(t, u.AddJobs(t.Context(), batch, client.Jobs(slices.Repeat([]*sandqv1.Job{endless()}, 300)...)))
	u.sandq("cancel", batch.Id)
	results := collect(t, u.Results(t.Context(), batch.Id, sandqv1.Order_BY_POSITION))
	require.Equal(t, slices.Repeat([]string{"CANCELLED"}, 300), states(results))
}
