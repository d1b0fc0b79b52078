// Package analyst owns the processes in which code is parsed. No parser can promise to bound its
// stack, memory and time on hostile input, and in Go an overflow or a fault in C ends the process.
// So they run in copies of this program, which hold no key and end themselves at a limit.
package analyst

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/bash"
	"github.com/sandq-dev/sandq/internal/policy/facts"
	"github.com/sandq-dev/sandq/internal/policy/javascript"
	"github.com/sandq-dev/sandq/internal/policy/python"
)

// A Request is one source to analyse.
type Request struct {
	Language, Source string
	// Aliases is what earlier code has left in its globals.
	Aliases []facts.Alias
	// Budget is the processor time that the analysis may take.
	Budget time.Duration
}

// A Reply is what was found, and the processor time that it took.
type Reply struct {
	facts.Report
	Spent time.Duration
}

// TooComplex is the fault of a source that takes its analysis past a limit.
const TooComplex = "is too large or too deeply nested to analyse"

// The caller has to hold a report, and has none of an analyst's limits.
const maxReportBytes = 8 << 20

// ErrUnavailable says that the machine could not run an analysis, which may succeed later.
var ErrUnavailable = errors.New("the code could not be analysed just now")

// Unsupported says why a language cannot be analysed, or nothing if it can. Like any fault, it is
// a predicate whose subject is the code.
func Unsupported(lang string) string {
	switch lang {
	case language.Python.Name:
		return python.Missing
	case language.JavaScript.Name, language.TypeScript.Name, language.Bash.Name:
		return ""
	}
	return fmt.Sprintf("is in a language, %.40q, for which there is no parser", lang)
}

func analyse(r *Request) (report facts.Report) {
	switch r.Language {
	case language.Python.Name:
		report = python.Analyse(r.Source, r.Aliases)
		countNewlinesOnly(&report, r.Source, "\r")
	case language.JavaScript.Name, language.TypeScript.Name:
		report = javascript.Analyse(r.Source, r.Language == language.TypeScript.Name)
		countNewlinesOnly(&report, r.Source, "\r\u2028\u2029")
	case language.Bash.Name:
		report = bash.Analyse(r.Source)
	default:
		report.Fault = Unsupported(r.Language)
	}
	if report.Size() > maxReportBytes {
		return facts.Report{Fault: TooComplex}
	}
	return report
}

// countNewlinesOnly numbers lines as they are shown to an approver, in a language that has other
// line ends too.
func countNewlinesOnly(report *facts.Report, source, others string) {
	if !strings.ContainsAny(source, others) {
		return
	}
	shown, line := []int{0, 1}, 1
	for _, c := range strings.ReplaceAll(source, "\r\n", "\n") {
		if c == '\n' {
			line++
		} else if !strings.ContainsRune(others, c) {
			continue
		}
		shown = append(shown, line)
	}
	report.Renumber(func(parsed int) int { return shown[min(parsed, len(shown)-1)] })
}
