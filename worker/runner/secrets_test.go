package runner_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runner"
)

const token, stars = "zqxjkvwzqxjkw", "*************"

type vault struct{ runner.Gateway }

func (vault) Secrets(context.Context) (map[string]string, error) {
	return map[string]string{"TOKEN": token}, nil
}

func withToken(a *runner.Attempt) *runner.Attempt {
	a.Spec.Secrets, a.Gateway = []string{"TOKEN"}, vault{a.Gateway}
	return a
}

// watcher is a gateway that passes on each piece of live output.
type watcher struct {
	runner.Gateway
	see func(string)
}

func (w watcher) Append(_ context.Context, pieces []*fleetv1.Printed) error {
	for _, piece := range pieces {
		w.see(string(piece.GetData()))
	}
	return nil
}

func TestOnlyAJobThatNamesASecretHasIt(t *testing.T) {
	t.Parallel()
	warmAndCold(t, func(t *testing.T, start option) {
		const code = `import os, sys; token = os.getenv("TOKEN", ""); print(token, token[::-1]); sys.exit(token or 0)`
		outcome := outcomeOf(t, withToken(attempt("secretive", python(code, start))))
		require.Equal(t, ending{1, stars + " wkjxqzwvkjxqz\n", stars + "\n"}, endingOf(outcome))
		require.Equal(t, ending{0, " \n", ""}, endingOf(outcomeOf(t, attempt("secretive", python(code, start)))))
	})
}

func TestAJobWhoseSecretWasDeletedDoesNotRun(t *testing.T) {
	t.Parallel()
	a := withToken(attempt("tenant", bash("echo ran")))
	a.Spec.Secrets = []string{"GONE", "TOKEN"}
	outcome := outcomeOf(t, a)
	require.Equal(t, sandqv1.State_REJECTED, outcome.GetState())
	require.Contains(t, outcome.GetMessage(), "GONE was deleted")
}

func TestHalfASecretIsNeitherRelayedNorLeftByAStop(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	a := withToken(attempt("tenant", bash(`printf "seen ${TOKEN:0:9}"; sleep 100`)))
	var relayed string
	a.Gateway = watcher{a.Gateway, func(piece string) { relayed += piece; cancel() }}
	outcome, err := shared.Run(ctx, a)
	require.NoError(t, err)
	require.Equal(t, "seen ", relayed)
	require.Equal(t, "seen "+stars[:9], text(outcome.GetStdout()))
}

func TestNoPartOfASecretShowsWhereOutputIsCut(t *testing.T) {
	t.Parallel()
	for state, wall := range map[sandqv1.State]float64{sandqv1.State_OUTPUT_EXCEEDED: 60, sandqv1.State_SUCCEEDED: 7200} {
		s := python(`import os; print(os.environ["TOKEN"] * 400_000)`, limits(&sandqv1.Limits{OutputMb: 1, WallSeconds: wall}))
		outcome := outcomeOf(t, withToken(attempt("tenant", s)))
		require.Equal(t, state, outcome.GetState())
		require.Positive(t, outcome.GetStdoutDroppedBytes())
		require.Empty(t, strings.Trim(text(outcome.GetStdout()), "*\n"))
	}
}

func TestGradingComparesWhatWasPrintedAndShowsItMasked(t *testing.T) {
	t.Parallel()
	cases, err := proto.Marshal(&fleetv1.Cases{Cases: []*fleetv1.Case{
		{Args: []string{"1"}, ExpectedStdout: []byte(token)}, {Args: []string{"1"}, ExpectedStdout: []byte(stars)}, {Args: []string{"9000"}},
	}})
	require.NoError(t, err)
	grade := func(checker *fleetv1.Checker) []*sandqv1.CaseResult {
		s := spec("c", `
#include <stdio.h>
#include <stdlib.h>
#warning `+token+`
int main(int n, char **args) { for (n = atoi(args[1]); n; n--) fputs(getenv("TOKEN"), stdout); fputs(getenv("TOKEN"), stderr); }`)
		s.Grading = &fleetv1.Grading{Cases: fleetv1.Inline(cases), Checker: checker}
		outcome, results := outcomeOf(t, withToken(attempt("tenant", s))), &fleetv1.CaseResults{}
		require.NoError(t, proto.Unmarshal([]byte(text(outcome.GetCases())), results))
		require.Contains(t, string(outcome.GetCompilation().GetOutput()), "#warning "+stars)
		require.NotContains(t, outcome.String()+results.String(), token[:2])
		return results.GetResults()
	}
	results := grade(nil)
	require.Equal(t, sandqv1.CaseResult_PASSED, results[0].GetVerdict())
	require.Equal(t, sandqv1.CaseResult_WRONG_ANSWER, results[1].GetVerdict())
	require.Equal(t, stars, results[0].GetStdout())
	require.Empty(t, strings.Trim(results[2].GetStdout(), "*"))

	checker := &fleetv1.Checker{Runtime: "bash", Code: inline(`echo "[$TOKEN]"; cat output; cmp -s output expected`), Limits: bash("").GetLimits()}
	results = grade(checker)
	require.Equal(t, sandqv1.CaseResult_PASSED, results[0].GetVerdict())
	require.Equal(t, "[]\n"+stars, results[0].GetMessage())
}
