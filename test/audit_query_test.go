//go:build linux

package test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestAnAuditorFindsAndReadsAnExecutionThatItsSubmitterCannotLookUp(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	agent, auditor := u.colleague("agent", sandqv1.Role_SUBMITTER), u.colleague("auditor", sandqv1.Role_AUDITOR)
	failed, err := agent.Run(t.Context(), &sandqv1.Job{Language: "bash", Code: `cat; printf '\033[2Jpayroll'; exit 3`, Stdin: "hello\n", EndUser: "u-1"})
	require.NoError(t, err)
	id := failed.Id
	agent.run(python("print(1)"))

	found := auditor.try("", "audit", "list", "--since", "2020-01-31", "--code-contains", "payroll", "--state", "failed")
	require.Equal(t, "sandq: period: from 2020-01-31T00:00:00Z to now\n", found.stderr)
	require.Equal(t, []int{1 + 3, 3}, []int{strings.Count(found.stdout, "\n"), strings.Count(found.stdout, id)})

	story := auditor.sandq("audit", "show", id)
	for _, words := range []string{
		"The principal agent submitted a bash program", "127.0.0.1", "u-1", "| cat; printf", "| hello\n", `| \x1b[2Jpayroll`, "ended with an error",
	} {
		require.Contains(t, story, words)
	}
	require.Regexp(t, `(?s): 2\n.*\nagent +bash +FAILED +1 +50.0%`, auditor.sandq("audit", "report", "--since", "7d"))
	require.Contains(t, auditor.sandq("audit", "report", "--end-user", "u-1"), ": 1\nCounting only: end user \"u-1\"\n")

	for _, args := range [][]string{{"list"}, {"show", id}, {"report"}} {
		require.Contains(t, agent.try("", append([]string{"audit"}, args...)...).stderr, "AUDITOR")
	}
	require.Contains(t, auditor.try("", "run", "-c", "1").stderr, "SUBMITTER")
}
