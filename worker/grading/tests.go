package grading

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
)

var (
	//go:embed harness.py
	pythonHarness string
	//go:embed runners.py
	pythonRunners string
	//go:embed harness.cjs
	nodeHarness string
)

// Tests is how to run a solution with test code after it. The program sees the two as one source
// file, as if it had been written so. A harness that runs first makes a file with a random name if
// the tests reach their end, which neither an exit status nor any output can stand in for.
type Tests struct {
	// Source is what is in the source file at the start.
	Source []byte
	// Helper is one more file for the job's folder, which is gone before the solution starts.
	Helper     string
	HelperData []byte
	// Flags are for the interpreter.
	Flags []string
	// Proof is the name of the file that the harness makes in the job's folder.
	Proof string
}

var byteOrderMark = []byte("\uFEFF")

// Plain assertions are spared the time that runners.py takes.
var needsRunners = regexp.MustCompile(`\b(unittest|pytest|doctest|threading|def\s+test)`)

// NewTests prepares one run.
func NewTests(lang string, solution, tests []byte) (*Tests, error) {
	solution, tests = bytes.TrimPrefix(solution, byteOrderMark), bytes.TrimPrefix(tests, byteOrderMark)
	t := &Tests{Proof: ".sandq-" + rand.Text()}
	switch lang {
	case language.Python.Name:
		t.Helper, t.HelperData = ".sandq-source.py", slices.Concat(solution, []byte("\n"), tests)
		t.Source = []byte(pythonHarness)
		if needsRunners.Match(tests) {
			t.Source = append(t.Source, pythonRunners...)
		}
		t.Source = fmt.Appendf(t.Source, "\n\nrun(%q, %d, %q)\n", t.Helper, len(solution)+1, t.Proof)
	case language.JavaScript.Name:
		t.Helper = ".sandq-harness.cjs"
		t.Flags = []string{"--require", "./" + t.Helper}
		// A name that cannot be guessed, for the calls before and after the tests.
		mark := "_" + rand.Text()
		t.Source = fmt.Appendf(nil, "%s\n;%s(1);%s\n;%[2]s(2);\n", solution, mark, tests)
		t.HelperData = fmt.Appendf([]byte(nodeHarness), "\nexports.watch(%q, %d, %q);\n", mark, nodeLines(solution), t.Proof)
	default:
		return nil, fmt.Errorf("%s has no harness for test code", lang)
	}
	return t, nil
}

// nodeLines counts the lines of a text that "\n" follows, as JavaScript does.
func nodeLines(text []byte) int {
	count := 0
	for _, r := range strings.ReplaceAll(string(text)+"\n", "\r\n", "\n") {
		if r == '\n' || r == '\r' || r == '\u2028' || r == '\u2029' {
			count++
		}
	}
	return count
}
