// Package analyst owns the processes in which code is parsed. No parser can promise to bound its
// stack, memory and time on hostile input, and in Go an overflow or a fault in C ends the process.
// So they run in copies of this program, which hold no key and end themselves at a limit.
package analyst

import (
	"fmt"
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

func analyse(r *Request) facts.Report {
	switch r.Language {
	case language.Python.Name:
		return python.Analyse(r.Source, r.Aliases)
	case language.JavaScript.Name, language.TypeScript.Name:
		return javascript.Analyse(r.Source, r.Language == language.TypeScript.Name)
	case language.Bash.Name:
		return bash.Analyse(r.Source)
	}
	return facts.Report{Fault: Unsupported(r.Language)}
}
