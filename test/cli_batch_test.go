//go:build linux

package test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const randomJob = `{"language": "python", "code": "import os; print(os.urandom(8).hex())"}` + "\n"

func TestEveryFormOfABatchFileGivesTheSameResults(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	example, err := os.ReadFile("../examples/jobs.jsonl")
	require.NoError(t, err)
	windows := strings.ReplaceAll(string(example), "\n", "\r\n\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	require.NoError(t, err)
	for _, form := range []string{string(example), "\ufeff" + strings.TrimSpace(windows), utf16} {
		ended := u.try(form, "batch", "-")
		require.Zero(t, ended.status, ended.stderr)
		require.Equal(t, []string{"5050\n", "salt and café\n", "QUIET\n", "", ""}, stdouts(parse(t, ended.stdout)))
		require.Regexp(t, `^sandq: 4 SUCCEEDED, 1 TIMED_OUT in .*\n$`, ended.stderr)
	}
}

func TestAMalformedLineStopsABatchBeforeAnythingRuns(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	ended := u.try(strings.Repeat(randomJob, 2000)+"\n"+`{"language": "python", "cod": "1"}`, "batch", "-")
	require.Equal(t, 1, ended.status)
	require.Contains(t, ended.stderr, `line 2002: unknown field "cod"`)
	require.Empty(t, u.executions(nil))
}

func TestIdenticalLinesAndAFinishedFileRunAgain(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.write("jobs", strings.Repeat(randomJob, 3))
	first, concurrent := u.start("", "batch", "jobs"), u.start("", "batch", "jobs")
	printed := stdouts(parse(t, first.wait(t).stdout+concurrent.wait(t).stdout+u.sandq("batch", "jobs")))
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(printed))), 9)
}

// stalling returns a batch file whose second job runs until it is cancelled, so that a run of it
// is sure to be unfinished when it is interrupted.
func stalling(quickJobs int) string {
	stall := fmt.Sprintf(`{"language": "bash", "code": "sleep 1000", "labels": {"stalls": "yes"}, "limits": {"wall_seconds": %g}}`, patience.Seconds())
	return randomJob + stall + "\n" + strings.Repeat(randomJob, quickJobs)
}

func (u user) endStall() {
	u.t.Helper()
	require.Eventually(u.t, func() bool {
		for execution := range u.List(u.t.Context(), &sandqv1.ListExecutionsRequest{Labels: map[string]string{"stalls": "yes"}}) {
			_, err := u.Cancel(u.t.Context(), execution.GetId())
			return err == nil
		}
		return false
	}, patience, 20*time.Millisecond)
}

func (u user) startBatch(input string) *process {
	u.t.Helper()
	p := u.start(input, "batch", "-")
	p.until(u.t, "a result was printed", func() bool { return strings.HasSuffix(p.stdout.String(), "\n") })
	return p
}

func TestAnInterruptedBatchResumesWithoutRunningAJobTwice(t *testing.T) {
	t.Parallel()
	u, input := newTenant(t), stalling(700)
	killed := u.startBatch(input).signal(t, syscall.SIGKILL)
	interrupted := u.startBatch(input).signal(t, syscall.SIGINT)
	require.Equal(t, 130, interrupted.status)
	require.Contains(t, interrupted.stderr, "again to resume")

	resumed := u.startBatch(strings.ReplaceAll(input, "\n", "\r\n"))
	u.endStall()
	ended := resumed.wait(t)
	require.Zero(t, ended.status, ended.stderr)
	require.True(t, strings.HasPrefix(ended.stdout, killed.stdout), "results already printed are printed again, the same")
	results := parse(t, ended.stdout)
	require.Len(t, results, 702)
	require.ElementsMatch(t, ids(results), u.audited("execution.accepted"))

	assigned := u.audited("execution.assigned")
	for _, execution := range slices.Delete(results, 1, 2) {
		require.Equal(t, "SUCCEEDED", execution.State.String())
		require.Contains(t, assigned, execution.Id)
	}
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(assigned))), len(assigned), "no job was assigned twice")
}

func TestACancelledBatchIsNotResumed(t *testing.T) {
	t.Parallel()
	u, input := newTenant(t), stalling(0)
	first := parse(t, u.startBatch(input).signal(t, syscall.SIGINT).stdout)[0]
	u.sandq("cancel", first.BatchId)

	anew := u.startBatch(input)
	second := parse(t, anew.stdout.String())[0]
	require.NotEqual(t, first.BatchId, second.BatchId)
	u.sandq("cancel", second.BatchId)
	ended := anew.wait(t)
	require.Equal(t, 1, ended.status)
	require.Contains(t, ended.stderr, "starts anew")
	require.Contains(t, ended.stderr, "the batch was cancelled")
}
