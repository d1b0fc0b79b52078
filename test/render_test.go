//go:build linux

package test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestOutputThatMissesItsSchemaFailsAndIsKept(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.write("schema.json", "\ufeff{\"type\": \"object\",\r\n \"properties\": {\"mean\": {\"type\": \"number\"}}}\r\n")
	require.JSONEq(t, `{"mean": 2.5}`, u.sandq("run", "--output-schema", "schema.json", "-c", `print('{"mean": 2.5}')`))

	wrong := u.try("", "run", "--output-schema", "schema.json", "-c", `print('{"mean": "high"}')`)
	require.NotZero(t, wrong.status)
	require.JSONEq(t, `{"mean": "high"}`, wrong.stdout)
	require.Contains(t, wrong.stderr, `/properties/mean: type: high has type "string", want "number"`)
	require.Equal(t, []string{"FAILED", "SUCCEEDED"}, states(u.executions(nil)))
}

func TestARenderingIsInertAndTheOutputStaysAsItWas(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	id := u.run(python(`print("\x1b[2J\u202e" + "x" * 5000 + "\nFAILED.")`)).Id
	text := u.json(http.MethodGet, "/v1/executions/"+id+":render?max_bytes=1000", "")["text"].(string)
	require.Regexp(t, `^SUCCEEDED.\nLines .* untrusted .*\nstdout:\n\| \\x1b\[2J\\u202ex+\n\[\d+ bytes left out\]\n(\| x+\n)?\| FAILED.\n$`, text)
	require.LessOrEqual(t, len(text), 1000)
	execution, err := u.Get(t.Context(), id)
	require.NoError(t, err)
	require.Contains(t, execution.Result.Stdout, "\x1b[2J\u202e")

	code, _ := u.colleague("other", sandqv1.Role_SUBMITTER).http(http.MethodGet, "/v1/executions/"+id+":render", "")
	require.Equal(t, http.StatusNotFound, code)
}

func TestNoCommandLetsStoredTextDriveTheTerminal(t *testing.T) {
	t.Parallel()
	const hostile = "\x1b]0;x\a\u009b2J\u202e\r"
	u := newTenant(t)
	id := u.run(&sandqv1.Job{
		Language: "bash", Code: `echo "$1"; echo "$1" >&2; echo > "$1" # ` + hostile, Args: []string{hostile}, Stdin: hostile,
		Env: map[string]string{hostile: hostile}, Labels: map[string]string{hostile: hostile}, EndUser: hostile,
		Files: []*sandqv1.InputFile{{Path: "in" + hostile, Text: hostile}},
	}).Id
	held, err := u.Submit(t.Context(), &sandqv1.Job{
		Language: "bash", Code: "# " + hostile, Args: []string{hostile}, Labels: map[string]string{hostile: hostile}, EndUser: hostile, RequireApproval: true,
	})
	require.NoError(t, err)
	for _, command := range [][]string{
		{"list"}, {"list", "--json"}, {"get", id}, {"get", "--json", id}, {"audit", "list"}, {"audit", "show", id}, {"audit", "report"},
		{"approvals", "list"}, {"approvals", "show", held.Id},
	} {
		ended := u.try("", command...)
		require.Zero(t, ended.status, "%v: %s", command, ended.stderr)
		require.NotEmpty(t, ended.stdout, command)
		require.NotRegexp(t, "[\x1b\a\u009b\u202e\r]", ended.stdout+ended.stderr, command)
	}
}
