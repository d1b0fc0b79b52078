//go:build linux

package test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestEachLanguageGetsAllThatItsJobHolds(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	for language, code := range map[string]string{
		"Python3": `import os, sys; print(input(), sys.argv[1], os.environ["NAME"], open("a/b.txt").read())`,
		"node": `const read = require("fs").readFileSync;
			console.log(read(0, "utf8"), process.argv[2], process.env.NAME, read("a/b.txt", "utf8"))`,
		"bash": `echo "$(cat) $1 $NAME $(cat a/b.txt)"`,
	} {
		execution := u.run(&sandqv1.Job{
			Language: language, Code: code, Stdin: "in", Args: []string{"two words"}, Env: map[string]string{"NAME": "é"},
			Files: []*sandqv1.InputFile{{Path: "a/b.txt", Text: "file"}}, Labels: map[string]string{"k": "v"}, EndUser: "ann",
		})
		require.Equal(t, "in two words é file\n", execution.Result.Stdout, language)
		require.Equal(t, map[string]string{"k": "v"}, execution.Labels)
		require.Equal(t, "ann", execution.EndUser)
		require.Positive(t, execution.Result.WallSeconds)
		require.Positive(t, execution.Result.PeakMemoryBytes)
	}
}

func TestASubmittedJobIsWaitedForAndAuditedInOrder(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	submitted, err := u.Submit(t.Context(), python("print('out'); exit(3)"))
	require.NoError(t, err)
	ended, err := u.Wait(t.Context(), submitted.Id)
	require.NoError(t, err, "a program that fails is no error")
	require.Equal(t, sandqv1.State_FAILED, ended.State)
	require.EqualValues(t, 3, ended.Result.ExitCode)

	read, err := u.Get(t.Context(), submitted.Id)
	require.NoError(t, err)
	require.EqualExportedValues(t, ended, read)

	entries := collect(t, u.AuditEntries(t.Context(), &sandqv1.ListAuditEntriesRequest{Filter: &sandqv1.AuditFilter{ExecutionId: submitted.Id}, PageSize: 2}))
	require.Equal(t, []string{"execution.finished", "execution.assigned", "execution.accepted"}, each(entries, (*sandqv1.AuditEntry).GetType))
}

func TestARepeatedRequestRunsOnce(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	job := python("import os; print(os.urandom(8).hex())")
	job.RequestId = "once"
	replies := make([]*sandqv1.Execution, 8)
	var calls errgroup.Group
	for i := range replies {
		calls.Go(func() (err error) {
			replies[i], err = u.Run(t.Context(), job)
			return err
		})
	}
	require.NoError(t, calls.Wait())
	require.Len(t, slices.Compact(stdouts(replies)), 1)
	require.Equal(t, slices.Compact(ids(replies)), u.audited("execution.assigned"))

	job.Code = "print('another')"
	_, err := u.Run(t.Context(), job)
	requireCode(t, codes.AlreadyExists, err)
}

func TestCancellingEndsAJobAndLeavesAnEndedOneAlone(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	submitted, err := u.Submit(t.Context(), endless())
	require.NoError(t, err)
	pending, err := u.API().WaitExecution(t.Context(), &sandqv1.WaitExecutionRequest{Id: submitted.Id, TimeoutSeconds: 0.05})
	require.NoError(t, err)
	require.Nil(t, pending.Result)

	require.Contains(t, u.sandq("cancel", submitted.Id), "CANCELLED")
	require.Equal(t, []string{"SUCCEEDED"}, states(parse(t, u.sandq("cancel", "--json", u.run(python("")).Id))))
}

func TestAListIsFilteredAndPagedNewestFirst(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	var all, even []string
	for i := range 5 {
		job := python(fmt.Sprintf("exit(%d)", i/4))
		job.Labels = map[string]string{"parity": fmt.Sprint(i % 2)}
		execution, err := u.Run(t.Context(), job)
		require.NoError(t, err)
		if all = slices.Insert(all, 0, execution.Id); i%2 == 0 {
			even = slices.Insert(even, 0, execution.Id)
		}
	}
	require.Equal(t, all, ids(u.executions(&sandqv1.ListExecutionsRequest{PageSize: 2})))
	require.Equal(t, even, ids(u.executions(&sandqv1.ListExecutionsRequest{PageSize: 1, Labels: map[string]string{"parity": "0"}})))
	require.Equal(t, all[:1], ids(parse(t, u.sandq("list", "--json", "--state", "failed,timed_out", "--since", "1h", "-l", "py"))))
	require.Equal(t, all[:2], ids(parse(t, u.sandq("list", "--json", "--limit", "2"))))
	require.Empty(t, u.sandq("list", "--json", "--before", "1h"))
}

func TestBadInputNamesItsFieldAndRunsNothing(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	for field, job := range map[string]*sandqv1.Job{
		"language":     {Language: "cobol", Code: "1"},
		"files[0]":     {Language: "python", Code: "1", Files: []*sandqv1.InputFile{{Path: "../x"}}},
		"wall_seconds": {Language: "python", Code: "1", Limits: &sandqv1.Limits{WallSeconds: -1}},
		"stdin_bytes":  {Language: "python", Code: "1", Stdin: "a", StdinBytes: []byte("b")},
		"32 MiB":       {Language: "python", Code: "1", StdinBytes: make([]byte, sandqv1.MaxJobBytes)},
	} {
		_, err := u.Submit(t.Context(), job)
		requireCode(t, codes.InvalidArgument, err)
		require.ErrorContains(t, err, field)
	}
	require.Equal(t, slices.Repeat([]string{"REJECTED"}, 5), states(u.executions(nil)))
}

func TestLargeBinaryInputAndOutputArriveExactly(t *testing.T) {
	t.Parallel()
	data := randomBytes(10 << 20)
	execution := newTenant(t).run(&sandqv1.Job{Language: "bash", Code: "cat", StdinBytes: data})
	stdout, _ := client.Output(execution.Result)
	require.True(t, bytes.Equal(data, stdout))
}

func TestPastTheOutputLimitTheStartAndEndAreKept(t *testing.T) {
	t.Parallel()
	job := &sandqv1.Job{Language: "bash", Code: "echo start; yes", Limits: &sandqv1.Limits{OutputMb: 1}}
	execution, err := newTenant(t).Run(t.Context(), job)
	require.NoError(t, err)
	require.Equal(t, sandqv1.State_OUTPUT_EXCEEDED, execution.State)
	require.Len(t, []byte(execution.Result.Stdout), 128<<10)
	require.True(t, strings.HasPrefix(execution.Result.Stdout, "start\ny\n"))
	require.Positive(t, execution.Result.StdoutDroppedBytes)
}

func TestAFileGoesFromUploadThroughTwoJobsToDownload(t *testing.T) {
	t.Parallel()
	u, data := newTenant(t), randomBytes(sandqv1.MaxResultFileBytes+1)
	uploaded, err := u.Upload(t.Context(), bytes.NewReader(data))
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintf("%x", sha256.Sum256(data)), uploaded.Sha256)

	copied := u.run(&sandqv1.Job{Language: "bash", Code: "cp in out", Files: []*sandqv1.InputFile{{Path: "in", FileId: uploaded.Id}}})
	require.Len(t, copied.Result.Files, 1, "an unchanged input does not come back")
	out := copied.Result.Files[0]
	require.Zero(t, len(out.Data), "it is too large to ride in the result")

	summed := u.run(&sandqv1.Job{Language: "bash", Code: "sha256sum < in", Files: []*sandqv1.InputFile{{Path: "in", FileId: out.FileId}}})
	require.Equal(t, uploaded.Sha256+"  -\n", summed.Result.Stdout)

	u.sandq("get", copied.Id, "--save", "saved")
	require.True(t, u.read("saved/out") == string(data))
}
