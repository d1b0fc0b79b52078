package policy_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/internal/policy"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var analysed = []string{"python", "javascript", "typescript", "bash"}

func TestASourcePastTheLimitIsNotParsed(t *testing.T) {
	t.Parallel()
	token := strings.Repeat("a", 30<<20)
	for _, language := range analysed {
		found := check(t, strict(t), job(language, token)).Findings
		require.Len(t, found, 1)
		assert.Contains(t, found[0].GetReason(), "larger than the 1 MiB")
	}
}

func TestCodeWithinCodeEnds(t *testing.T) {
	t.Parallel()
	p := parse(t, "rules: [{commands: rm}]")
	assert.Equal(t, "commands 1", places(check(t, p, job("bash", strings.Repeat("eval ", 8)+"rm"))))
	assert.Equal(t, "unanalysable 1", places(check(t, p, job("bash", strings.Repeat("eval ", 9)+"rm"))))
}

func TestManyFindingsOfOneRuleDoNotHideAnother(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("\u202e\x1b", 300)
	var code strings.Builder
	for i := range 500 {
		fmt.Fprintf(&code, "'%d%s'\n", i, long)
	}
	p := parse(t, "rules: [{allowed_commands: [rm, "+strings.Repeat("a", 999)+"]}, {check: delete_files}]")
	verdict := check(t, p, job("bash", "", long+".sh", code.String()+"rm a"))
	assert.Len(t, verdict.Findings, 20)
	assert.Contains(t, places(verdict), "delete_files")
	requireFit(t, verdict)
}

// requireFit checks what is promised of every verdict.
func requireFit(t require.TestingT, verdict policy.Verdict) {
	require.LessOrEqual(t, proto.Size(&sandqv1.CheckJobResponse{Findings: verdict.Findings}), policy.MaxFindingsBytes)
	for _, f := range verdict.Findings {
		text := f.GetFile() + f.GetReason()
		require.True(t, utf8.ValidString(text) && !strings.ContainsFunc(text, func(c rune) bool { return !strconv.IsPrint(c) }), "%q", text)
		require.LessOrEqual(t, f.GetAction(), verdict.Action)
		// A parser's crash, too, is reported so.
		require.NotContains(t, f.GetReason(), "too large or too deeply nested")
	}
}

var fragments = strings.Split("import |from |os|.remove|.|(|)|[|]|{|}|:|;|,|=|*| as |def |class |lambda |while |for | in |if |else|try|except|"+
	"global |del |match |case |with |eval|getattr|require|'fs'|\"|'|`|f\"|${|$(|$a|<<E|E|\\|\n|\n  | |1|a|=>|...|?.|function |const |do|done|"+
	"env |xargs |bash -c |python3 |-|find -exec |trap |é|\xff|\r|#|/|@|<|>|&", "|")

func TestNoJumbleOfSyntaxCrashesAnAnalysis(t *testing.T) {
	t.Parallel()
	p := strict(t)
	rapid.Check(t, func(r *rapid.T) {
		code := strings.Join(rapid.SliceOfN(rapid.SampledFrom(fragments), 1, 30).Draw(r, "fragments"), "")
		for _, language := range analysed {
			requireFit(r, check(t, p, job(language, code)))
		}
	})
}

func TestNoChainOfAliasesHidesACall(t *testing.T) {
	t.Parallel()
	p := strict(t)
	steps := []string{
		"%s = %s", "%s, _ = %s, 1", "%s = None or %s", "%s = [1, %s][i]", "for %s in [%s]: pass", "%s = 1 if i else %s",
		"def f():\n global %s\n %[1]s = %s", "%s = getattr(%s, 'path').os", "(%s := %s)",
	}
	rapid.Check(t, func(r *rapid.T) {
		lines := []string{"import os as a0"}
		for i, step := range rapid.SliceOfN(rapid.SampledFrom(steps), 0, 12).Draw(r, "steps") {
			lines = append(lines, fmt.Sprintf(step, "a"+strconv.Itoa(i+1), "a"+strconv.Itoa(i)))
		}
		code := strings.Join(rapid.Permutation(lines).Draw(r, "order"), "\n") + fmt.Sprintf("\na%d.remove(1)", len(lines)-1)
		require.Equal(r, fmt.Sprint("delete_files ", 1+strings.Count(code, "\n")), places(check(t, p, job("python", code))), code)
	})
}
