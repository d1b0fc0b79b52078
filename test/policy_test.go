//go:build linux

package test

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// The page is one shell session. A block that starts with a comment is the file of that name, and in
// what a command prints "…" stands for any text.
func TestTheExamplesOfPolicyRunAsWritten(t *testing.T) {
	t.Parallel()
	const between = "\x1e"
	u := newTenant(t)
	var commands, printed []string
	for _, example := range examplesOf(t, "policy.md") {
		if comment, isFile := strings.CutPrefix(example, "# "); isFile {
			u.write(strings.Fields(comment)[0], example)
			continue
		}
		for line := range strings.Lines(example) {
			switch last := len(commands) - 1; {
			case strings.HasPrefix(line, "$ "):
				commands, printed = append(commands, line[2:]), append(printed, "")
			case strings.HasPrefix(line, "> "):
				commands[last] += line[2:]
			default:
				printed[last] += line
			}
		}
	}
	script := `sandq() { "$0" "$@"; }` + "\n" + strings.Join(commands, "printf "+between+"\n")
	session := exec.CommandContext(t.Context(), "bash", "-c", script, binary)
	session.Dir, session.Env = u.home, environment(u.home, append(u.env, "SANDQ_URL="+u.url)...)
	transcript, err := session.CombinedOutput()
	require.NoError(t, err, "%s", transcript)
	got := strings.Split(regexp.MustCompile(`(?m) +$`).ReplaceAllString(string(transcript), ""), between)
	require.Len(t, got, len(commands))
	for i, command := range commands {
		assert.Regexp(t, "(?s)^"+strings.ReplaceAll(regexp.QuoteMeta(printed[i]), "…", ".*")+"$", got[i], command)
	}

	story := u.sandq("audit", "show", u.audited("execution.approved")[0])
	for _, words := range []string{"version 1", `APPROVE: Rule "deletes", main.py line 3`, "held for approval", "The principal reviewer approved it.", "only its own folder"} {
		require.Contains(t, story, words)
	}
	u.sandq("audit", "erase", "--execution", u.audited("execution.approved")[0], "--reason", "a test", "--yes")
	u.sandq("audit", "check")
}

func (u user) awaitHeld() *sandqv1.Execution {
	u.t.Helper()
	var held []*sandqv1.Execution
	require.Eventually(u.t, func() bool {
		held = u.executions(&sandqv1.ListExecutionsRequest{States: []sandqv1.State{sandqv1.State_AWAITING_APPROVAL}})
		return len(held) > 0
	}, patience, 10*time.Millisecond)
	return held[0]
}

func TestRunWaitsForAnApproverWhoSeesWhatIsHidden(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	ann := u.colleague("ann", sandqv1.Role_APPROVER)
	u.write("sly.py", "print(1) # \u202e\x1b[2K\rprint(2)\r\n")
	u.write("helper.txt", "code:\n")
	for _, c := range []struct {
		decide func(id string, run *process)
		status int
		stdout string
		stderr string
	}{
		{func(id string, _ *process) { ann.sandq("approvals", "approve", id) }, 0, "1\n2\n", "waiting for approval"},
		{func(id string, _ *process) { ann.sandq("approvals", "deny", id, "--reason", "it hides a line") }, 125, "", "it hides a line"},
		{func(_ string, run *process) { require.NoError(t, run.cmd.Process.Signal(syscall.SIGINT)) }, 130, "", "while it waited for approval"},
	} {
		run := u.start("", "run", "--require-approval", "-e", "A=\u200b", "--file", "helper.txt", "sly.py")
		id := ann.awaitHeld().Id
		shown := ann.sandq("approvals", "show", id)
		for _, want := range []string{`1 | print(1) # \u202e\x1b[2K\rprint(2)` + "\n", `{"A":"\u200b"}`, "file \"helper.txt\":\n    1 | code:\n"} {
			require.Contains(t, shown, want)
		}
		c.decide(id, run)
		ended := run.wait(t)
		require.Equal(t, []any{c.status, c.stdout}, []any{ended.status, ended.stdout})
		require.Contains(t, ended.stderr, c.stderr)
	}
}

func TestABatchGoesOnAroundItsHeldAndDeniedJobs(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	ann := u.colleague("ann", sandqv1.Role_APPROVER)
	// As Windows saves it: UTF-16 with a byte order mark, and CRLF.
	file := []byte("\xff\xfe")
	for _, c := range []byte("rules:\r\n- {imports: [socket], action: approve}\r\n- {imports: [ctypes], action: deny}\r\n") {
		file = append(file, c, 0)
	}
	u.write("policy.yaml", string(file))
	u.sandq("policy", "set", "policy.yaml")
	require.Contains(t, u.try("", "policy", "set", "-").stderr, "would lift every rule")
	require.Equal(t, 1, u.try("", "policy", "test", "-c", "import ctypes").status)

	var jobs strings.Builder
	for _, code := range []string{"print(0)", "import ctypes", "import socket"} {
		jobs.WriteString(`{"language": "python", "code": "` + code + `"}` + "\n")
	}
	batch := u.start(jobs.String(), "batch", "-")
	require.Eventually(t, func() bool { return strings.Contains(batch.stderr.String(), "waiting for approval") }, patience, 10*time.Millisecond)
	ann.sandq("approvals", "approve", ann.awaitHeld().Id)
	results := parse(t, batch.wait(t).stdout)
	require.Equal(t, []string{"SUCCEEDED", "REJECTED", "SUCCEEDED"}, states(results))
	require.Equal(t, "ann", results[2].Approval.Approver)
}
