//go:build linux

package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// examplesOf gives the blocks of code in a page of the manual.
func examplesOf(t *testing.T, page string) []string {
	t.Helper()
	text, err := os.ReadFile("../docs/" + page)
	require.NoError(t, err)
	return each(regexp.MustCompile("(?s)```[a-z]+\n(.*?)```").FindAllStringSubmatch(string(text), -1), func(match []string) string { return match[1] })
}

func verdicts(e *sandqv1.Execution) []string {
	return each(e.Result.Cases, func(c *sandqv1.CaseResult) string { return c.Verdict.String() })
}

func TestTheExamplesOfGradingRunAsWritten(t *testing.T) {
	t.Parallel()
	u, examples := newTenant(t), examplesOf(t, "grading.md")
	curl := exec.CommandContext(t.Context(), "sh", "-c", examples[0])
	curl.Env = environment(u.home, "SANDQ_URL="+u.url, "SANDQ_API_KEY="+u.key)
	reply, err := curl.Output()
	require.NoError(t, err)
	got, want := parse(t, string(reply))[0], parse(t, strings.ReplaceAll(examples[1], "\n", ""))[0]
	require.Equal(t, []any{want.State, want.Result.Message, verdicts(want)}, []any{got.State, got.Result.Message, verdicts(got)})
	require.Equal(t, want.Result.Cases[1].Stdout, got.Result.Cases[1].Stdout)
	require.NotNil(t, got.Result.Compile)

	run := func(example string, changes map[string]any) any {
		job := map[string]any{}
		require.NoError(t, json.Unmarshal([]byte(example), &job))
		maps.Copy(job, changes)
		body, err := json.Marshal(job)
		require.NoError(t, err)
		return u.json(http.MethodPost, "/v1/executions:run", string(body))["state"]
	}
	require.Equal(t, "SUCCEEDED", run(examples[2], map[string]any{"language": "bash", "code": "echo 13"}))
	require.Equal(t, "FAILED", run(examples[2], map[string]any{"language": "bash", "code": "echo 91"}))
	require.Equal(t, "SUCCEEDED", run(examples[3], nil))
	require.Equal(t, "FAILED", run(examples[3], map[string]any{"code": "import os; os._exit(0)"}))
}

func TestAThousandCasesAreGradedInABatchAndOnRecord(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	job := &sandqv1.Job{
		Runtime: "c", Compile: &sandqv1.CompileOptions{Flags: []string{"-DFACTOR=2"}}, Grading: &sandqv1.Grading{},
		Code: "#include <stdio.h>\n#warning careful\nint main() { int n; scanf(\"%d\", &n); printf(\"%d%400s\", n == 999 ? 0 : n * FACTOR, \"\"); }",
	}
	for i := range 1000 {
		job.Grading.Cases = append(job.Grading.Cases, &sandqv1.Case{Stdin: fmt.Sprintf("%200d", i), ExpectedStdout: fmt.Sprint(2 * i)})
	}
	tested := &sandqv1.Job{Language: "js", Code: "const one = 1", TestCode: "require('assert').equal(one, 1)"}
	results := collect(t, u.RunBatch(t.Context(), client.Jobs(job, tested, &sandqv1.Job{Runtime: "none"})))
	require.Equal(t, []string{"FAILED", "SUCCEEDED", "REJECTED"}, states(results))
	require.Contains(t, results[0].Result.Message, "999 of 1000 cases passed; cases[999] is WRONG_ANSWER")
	require.Len(t, results[0].Result.Cases, 1000)
	require.Regexp(t, "give one of .*python", results[2].Result.Message)

	story := u.sandq("audit", "show", results[0].Id)
	for _, words := range []string{`"-DFACTOR=2"`, `"expected_stdout":"1998"`, "warning: #warning careful", `{"verdict":"WRONG_ANSWER"`, results[0].RuntimeDigest} {
		require.Contains(t, story, words)
	}
	require.Contains(t, u.sandq("audit", "show", results[1].Id), tested.TestCode)
	require.Contains(t, u.sandq("audit", "export", "--format", "jsonl"), `\"expected_stdout\":\"1998\"`)
	u.sandq("audit", "receipt", "--out", "receipt", results[0].Id)
	u.sandq("audit", "check")
}

func TestRunCompilesAndPassesOnWhatTheCompilerSaid(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.write("hello.c", "#include <stdio.h>\n#warning careful\nint main() { printf(\"%d\", N); return 3; }")
	ended := u.try("", "run", "--compile-flag=-DN=7", "hello.c")
	require.Equal(t, []any{3, "7", 1}, []any{ended.status, ended.stdout, strings.Count(ended.stderr, "warning: #warning careful")})

	ended = u.try("", "run", "--runtime", "c", "hello.c")
	require.Equal(t, 1, ended.status)
	require.Regexp(t, "(?s)undeclared.*COMPILE_FAILED", ended.stderr)
	require.Contains(t, u.sandq("get", u.executions(&sandqv1.ListExecutionsRequest{})[0].Id), "undeclared")

	ended = u.try("", "run", "--runtime", "none", "hello.c")
	require.Equal(t, 125, ended.status)
	require.Regexp(t, `runtime: "none" .* python`, ended.stderr)
}

func TestRunGradesAFolderOfCasesOrAFileOfTests(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	for name, content := range map[string]string{
		"half.py": "print(1 / int(input()))", "any.sh": `[[ $(<output) == 0.* ]]`, "quits.py": "exit(0)", "tests.py": "print('tested')",
		"t/3.in": "\ufeff3\r\n", "t/3.out": "0.333\r\n", "t/10.in": "10", "t/10.ans": "0.1", "t/zero.in": "0", "t/zero.out": "",
	} {
		u.write(name, content)
	}
	for flags, table := range map[string]string{
		"":                        `3 +WRONG_ANSWER .*line 1.*\n10 +PASSED .*\nzero +CRASHED .*exit status 1: ZeroDivisionError`,
		"--tolerance 0.01":        `3 +PASSED .*\n10 +PASSED`,
		"--checker any.sh":        `3 +PASSED .*\n10 +PASSED`,
		"--stop-at-first-failure": `3 +WRONG_ANSWER .*\n10 +SKIPPED`,
	} {
		ended := u.try("unread", strings.Fields("run --cases t "+flags+" half.py")...)
		require.Equal(t, 1, ended.status, ended.stderr)
		require.Regexp(t, table, ended.stdout)
		require.Contains(t, ended.stderr, "of 3 cases passed")
	}
	require.Regexp(t, `CASE +VERDICT.*\n0 +`, u.sandq("get", u.executions(&sandqv1.ListExecutionsRequest{})[0].Id))

	require.Equal(t, exit{0, "1.0\ntested\n", ""}, u.try("1", "run", "--tests", "tests.py", "half.py"))
	ended := u.try("", "run", "--tests", "tests.py", "quits.py")
	require.Equal(t, 1, ended.status)
	require.Contains(t, ended.stderr, "tests had not run to their end")
}

func TestAnOperatorsRuntimeIsListedAndRunsTheFirstJob(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	s.write("runtimes.yaml", "runtimes:\n  shout:\n    source: main.txt\n    probe: echo 1.0; echo vowels 5\n    run: tr a-z A-Z <$SOURCE\n")
	script := `"$0" run -n -l shout -c hello && "$0" runtimes shout && "$0" run -n --json -r shout -c x`
	ended := s.try("", append(devArgs(s.home), "--runtimes", "runtimes.yaml", "--", "sh", "-c", script, binary)...)
	require.Zero(t, ended.status, ended.stderr)
	require.Regexp(t, `^HELLONAME .*\nshout +shout +1\.0 +1 +1 +sha256:\w+\n\nPACKAGE +VERSION\nvowels +5\n`, ended.stdout)
	require.Equal(t, 2, strings.Count(ended.stdout, regexp.MustCompile(`sha256:\w+`).FindString(ended.stdout)), "the execution names the listed digest")
}

func TestAnyKeyListsTheRuntimesOverHTTP(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	ran := u.run(python("pass"))
	code, reply := u.colleague("ann", sandqv1.Role_APPROVER).http(http.MethodGet, "/v1/runtimes", "")
	require.Equal(t, http.StatusOK, code)
	require.Regexp(t, `"name":\s*"numpy"`, reply)
	require.Regexp(t, `"digest":\s*"`+ran.RuntimeDigest+`",\s*"source":\s*"main.py"`, reply)
}
