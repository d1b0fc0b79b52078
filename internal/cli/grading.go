package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/internal/cli/casefolder"
	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

// gradingOptions are the flags of `sandq run` that judge its program.
type gradingOptions struct {
	tests, folder, checker, checkerRuntime string
	comparisons                            []sandqv1.Comparison
	grading                                *sandqv1.Grading
	// names are those of the cases, once they are read.
	names []string
}

func newGradingOptions(cmd *cobra.Command) *gradingOptions {
	o, flags := &gradingOptions{grading: &sandqv1.Grading{}}, cmd.Flags()
	flags.StringVar(&o.tests, "tests", "", "follow a Python or JavaScript program with the tests in this `FILE`, which must run to their end")
	flags.StringVar(&o.folder, "cases", "", "run it on each NAME.in in this `FOLDER`, expecting NAME.out or NAME.ans")
	enumsFlag(cmd, &o.comparisons, sandqv1.Comparison_value, "comparison", "exact, tokens or floats (default: by lines, but for white space at their ends)")
	flags.Float64Var(&o.grading.Tolerance, "tolerance", 0, "compare as floats, which may differ by this much (default 1e-6)")
	flags.StringVar(&o.checker, "checker", "", "have the program in this `FILE` judge each case")
	flags.StringVar(&o.checkerRuntime, "checker-runtime", "", "the checker's runtime, by `NAME` (default: by its extension)")
	flags.BoolVar(&o.grading.StopAtFirstFailure, "stop-at-first-failure", false, "skip the cases after one that does not pass")
	return o
}

func (o *gradingOptions) addTo(s *session, job *sandqv1.Job) (err error) {
	if o.tests != "" {
		if job.TestCode, err = readJudge(s, "--tests", o.tests); err != nil {
			return err
		}
	}
	g := o.grading
	if len(o.comparisons) > 0 {
		g.Comparison = o.comparisons[len(o.comparisons)-1]
	} else if g.Tolerance != 0 {
		g.Comparison = sandqv1.Comparison_FLOATS
	}
	if g.Checker, err = o.readChecker(s); err != nil {
		return err
	}
	if o.folder == "" {
		if proto.Size(g) > 0 {
			return errors.New("--comparison, --tolerance, --checker and --stop-at-first-failure are for test cases: add --cases FOLDER")
		}
		return nil
	}
	if _, err := os.Stat(o.folder); err != nil {
		return fmt.Errorf("--cases: %w", err)
	}
	options := casefolder.Options{Exact: g.Comparison == sandqv1.Comparison_EXACT, Checked: g.Checker != nil}
	if o.names, g.Cases, err = casefolder.Read(os.DirFS(o.folder), options); err != nil {
		return fmt.Errorf("--cases %s: %w", o.folder, err)
	}
	job.Grading = g
	return nil
}

func (o *gradingOptions) readChecker(s *session) (checker *sandqv1.Checker, err error) {
	l, known := language.OfFile(o.checker)
	switch {
	case o.checker == "" && o.checkerRuntime != "":
		return nil, errors.New("--checker-runtime needs --checker FILE")
	case o.checker == "":
		return nil, nil //nolint:nilnil // As in a Grading.
	case !known && o.checkerRuntime == "":
		return nil, fmt.Errorf("the extension of %s does not tell its language: give --checker-runtime", o.checker)
	}
	checker = &sandqv1.Checker{Runtime: cmp.Or(o.checkerRuntime, l.Name)}
	checker.Code, err = readJudge(s, "--checker", o.checker)
	return checker, err
}

// readJudge refuses an empty file, which would pass every program.
func readJudge(s *session, flag, path string) (string, error) {
	code, err := readSource(s, path)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", flag, err)
	case strings.TrimSpace(code) == "":
		return "", fmt.Errorf("%s: %s is empty, and would pass any program", flag, path)
	case notUTF8(code):
		return "", fmt.Errorf("%s: %s is not UTF-8 text", flag, path)
	}
	return code, nil
}

// printVerdicts calls the cases by their places if it has no names.
func printVerdicts(w io.Writer, cases []*sandqv1.CaseResult, names []string) error {
	if len(cases) == 0 {
		return nil
	}
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "CASE\tVERDICT\tTIME\tMEMORY\tMESSAGE")
	for i, c := range cases {
		name, took, memory := strconv.Itoa(i), secondsText(c.WallSeconds), fmt.Sprintf("%.1f MiB", float64(c.PeakMemoryBytes)/(1<<20))
		if len(names) == len(cases) {
			name = names[i]
		}
		if c.Verdict == sandqv1.CaseResult_SKIPPED {
			took, memory = "-", "-"
		}
		fmt.Fprintf(out, "%s\t%v\t%s\t%s\t%s\n", render.VisibleLine(name), c.Verdict, took, memory, render.VisibleLine(cmp.Or(caseMessage(c), "-")))
	}
	return out.Flush()
}

// A stack's frames are indented, and the line that says what went wrong is not.
var complaint = regexp.MustCompile(`(?im)^(\S.*)?(error|exception|panic|assert).*`)

// gist is the line that best tells why a program or a checker failed.
func gist(said string) string {
	said = strings.TrimSpace(said)
	line := said[strings.LastIndexByte(said, '\n')+1:]
	if complaints := complaint.FindAllString(said, -1); complaints != nil {
		line = complaints[len(complaints)-1]
	}
	return fmt.Sprintf("%.160s", line)
}

func caseMessage(c *sandqv1.CaseResult) string {
	if c.Verdict != sandqv1.CaseResult_CRASHED || c.Message != "" {
		return gist(c.Message)
	}
	how := fmt.Sprint("exit status ", c.ExitCode)
	if c.Signal != 0 {
		how = fmt.Sprint("signal ", c.Signal)
	}
	return strings.TrimSuffix(how+": "+gist(c.Stderr), ": ")
}
