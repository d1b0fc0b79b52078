//go:build !cgo

package policy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestABuildWithoutCgoDeniesThePythonThatItCannotCheck(t *testing.T) {
	t.Parallel()
	p := parse(t, "rules: [{check: delete_files, action: flag}]\nunanalysable: flag")
	for _, j := range [][]string{{"python", "1"}, {"bash", "python3 -c 1"}, {"bash", "ls", "a.py", "1"}} {
		verdict := check(t, p, job(j[0], j[1], j[2:]...))
		require.Equal(t, sandqv1.Action_DENY, verdict.Action, j)
		require.Contains(t, verdict.Findings[0].GetReason(), "build it with cgo")
	}
	require.Empty(t, check(t, p, job("bash", "ls")).Findings)
}
