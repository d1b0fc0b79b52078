package policy_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/policy"
)

func parse(tb testing.TB, text string) *policy.Policy {
	tb.Helper()
	p, err := policy.Parse([]byte(text))
	require.NoError(tb, err)
	return p
}

func strict(tb testing.TB) *policy.Policy {
	tb.Helper()
	text, err := os.ReadFile("../../examples/policies/strict.yaml")
	require.NoError(tb, err)
	return parse(tb, string(text))
}

// job takes files as pairs of path and content.
func job(language, code string, files ...string) *policy.Job {
	j := &policy.Job{Program: policy.Program{Language: language, Code: code}}
	for file := range slices.Chunk(files, 2) {
		read := func(limit int) ([]byte, error) { return []byte(file[1][:min(limit, len(file[1]))]), nil }
		j.Files = append(j.Files, policy.File{Path: file[0], Read: read})
	}
	return j
}

func check(tb testing.TB, p *policy.Policy, j *policy.Job) policy.Verdict {
	tb.Helper()
	verdict, err := p.Check(tb.Context(), j)
	require.NoError(tb, err)
	return verdict
}

// places writes findings as "RULE LINE", with the file before the line unless it is the main one.
func places(verdict policy.Verdict) string {
	var all []string
	for _, f := range verdict.Findings {
		file := f.GetFile() + ":"
		if strings.HasPrefix(file, "main.") || file == ":" {
			file = ""
		}
		all = append(all, fmt.Sprintf("%s %s%d", f.GetRule(), file, f.GetLine()))
	}
	return strings.Join(slices.Compact(all), ", ")
}

// expect checks programs, which are listed under the findings that they should have.
func expect(t *testing.T, p *policy.Policy, language string, programs map[string][]string) {
	t.Helper()
	for want, codes := range programs {
		for _, code := range codes {
			verdict := check(t, p, job(language, code))
			assert.Equal(t, want, places(verdict), "%s\n%v", code, verdict.Findings)
		}
	}
}
