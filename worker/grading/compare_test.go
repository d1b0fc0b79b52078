package grading_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/grading"
)

// From the strictest to the most lenient.
var comparisons = []sandqv1.Comparison{
	sandqv1.Comparison_EXACT, sandqv1.Comparison_COMPARISON_UNSPECIFIED, sandqv1.Comparison_TOKENS, sandqv1.Comparison_FLOATS,
}

func refusals(got, want string) (count int) {
	for _, how := range comparisons {
		if grading.Compare([]byte(got), []byte(want), how, 1e-6) != "" {
			count++
		}
	}
	return count
}

func TestEachComparisonForgivesWhatItSaysAndNoMore(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		got, want string
		refusals  int
	}{
		{"", "", 0}, {"\xff\n", "\xff\n", 0},
		{"1\n", "1", 1}, {"1 \r\n2\t\n\n\n", "1\n2\n", 1}, {"\n", "", 1},
		{" 1", "1", 2}, {"\n1", "1", 2}, {"1\n\n2", "1\n2", 2}, {"1  2", "1\n2", 2},
		{"0.500001", "0.5", 3}, {"2.0", "2", 3}, {"-0", "0", 3}, {"1e9", "1000000500.0", 3}, {"-0.000", "0.000", 3},
		{"0.500002", "0.5", 4}, {"1000000008", "1000000007", 4}, {"9007199254740993", "9007199254740992", 4},
		{"nan", "0.5", 4}, {"inf", "1e999", 4}, {"0x1p-1", "0.5", 4}, {"1_0", "10.0", 4},
		{"", "0", 4}, {"1 2", "1", 4}, {"1\u00a0", "1", 4}, {"1\x00", "1", 4}, {"yes", "YES", 4}, {"\xff", "\xfe", 4},
	} {
		assert.Equal(t, c.refusals, refusals(c.got, c.want), "%q for %q", c.got, c.want)
	}
}

func TestComparisonsAgreeWithTheirDefinitions(t *testing.T) {
	t.Parallel()
	text := rapid.StringOfN(rapid.SampledFrom([]rune("ab \n\n\r")), 0, 5, -1)
	tidy := func(s string) string {
		lines := strings.Split(strings.TrimRight(s, " \r\n"), "\n")
		for i := range lines {
			lines[i] = strings.TrimRight(lines[i], " \r")
		}
		return strings.Join(lines, "\n")
	}
	spaced := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	rapid.Check(t, func(t *rapid.T) {
		got, want := text.Draw(t, "got"), text.Draw(t, "want")
		for i, equal := range []bool{got == want, tidy(got) == tidy(want), spaced(got) == spaced(want)} {
			require.Equal(t, equal, grading.Compare([]byte(got), []byte(want), comparisons[i], 0) == "", comparisons[i])
		}
	})
}
