// Package bash owns the analysis of Bash, which mvdan.cc/sh parses.
package bash

import (
	"errors"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sandq-dev/sandq/internal/policy/facts"
	"github.com/sandq-dev/sandq/internal/policy/loops"
)

type walker struct {
	report facts.Report
	loops  loops.Tracker
	names
	// By the last part of its name, all that the script redirects into each file.
	written map[string][]word
	// How many functions the walk is in.
	depth int
}

// Analyse reports what a script does.
func Analyse(source string) facts.Report {
	w := &walker{}
	if strings.Contains(source, "\x00") {
		w.report.Fail(0, "holds a NUL character")
	}
	// Bash runs what comes before a syntax error, so that much is analysed.
	script := &syntax.File{}
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(carriageReturns.Replace(source))) {
		if err != nil {
			var fault syntax.ParseError
			if errors.As(err, &fault) {
				w.report.Fail(int(fault.Pos.Line()), "has a syntax error: "+fault.Text)
			}
			w.report.Fail(0, "has a syntax error: "+err.Error())
			break
		}
		script.Stmts = append(script.Stmts, statement)
	}
	w.names = findNames(script)
	w.written = w.findWritten(script)
	w.walk(script)
	w.loops.Report(&w.report)
	return w.report
}

// The parser takes a carriage return for a space, or drops it. To Bash it is a letter: one after a
// backslash does not join two lines, and one before a # begins no comment.
var carriageReturns = strings.NewReplacer("\r", "\u240D")

func (w *walker) walk(root syntax.Node) {
	syntax.Walk(root, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Stmt:
			w.statement(n)
		case *syntax.CoprocClause:
			w.report.Add(facts.Use{Kind: facts.Starts, Name: "coproc", Line: line(n)})
		case *syntax.ExtGlob:
			// The parser leaves its inside as text.
			if strings.ContainsRune(n.Pattern.Value, '`') || strings.Contains(n.Pattern.Value, "$(") {
				w.report.Add(facts.Use{Kind: facts.Command, Line: line(n), Hidden: true})
			}
		case *syntax.DeclClause:
			w.report.Add(facts.Use{Kind: facts.Command, Name: n.Variant.Value, Line: line(n), Incidental: true})
		case *syntax.FuncDecl:
			if n.Name == nil {
				return true
			}
			w.depth++
			w.loops.Function(n.Name.Value)
			w.walk(n.Body)
			w.loops.End()
			w.depth--
			return false
		case *syntax.WhileClause:
			value, known := w.truth(n.Cond)
			w.loop(n, known && value != n.Until, n.Cond, n.Do)
			return false
		case *syntax.ForClause:
			header, counts := n.Loop.(*syntax.CStyleLoop)
			w.walk(n.Loop)
			w.loop(n, counts && (header.Cond == nil || isNonZero(header.Cond)), n.Do)
			return false
		}
		return true
	})
}

func line(n syntax.Node) int { return int(n.Pos().Line()) }

func (w *walker) statement(s *syntax.Stmt) {
	if s.Background {
		w.report.Add(facts.Use{Kind: facts.Starts, Name: "&", Line: line(s)})
	}
	call, ok := s.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Args) == 0 {
		return
	}
	c := command{words: w.words(call.Args), line: line(call.Args[0]), input: w.input(s.Redirs)}
	if len(c.words) == 0 {
		return
	}
	w.control(c)
	if name := c.words[0]; name.known && w.isFunction(name.text, call.Pos(), w.depth > 0) {
		return
	}
	w.run(c)
}

func (w *walker) loop(n syntax.Node, endless bool, parts ...[]*syntax.Stmt) {
	if endless {
		w.loops.Loop(line(n), func() bool { return true })
	} else {
		w.loops.Loop(line(n), nil)
	}
	for _, statements := range parts {
		w.walk(&syntax.File{Stmts: statements})
	}
	w.loops.End()
}

// control notes how a command can leave a loop.
func (w *walker) control(c command) {
	argument := c.word(1).text
	switch name := c.words[0].text; name {
	case "break", "continue":
		levels, err := strconv.Atoi(argument)
		if err != nil {
			levels = 1
		}
		if name == "continue" {
			levels--
		}
		w.loops.Break(levels)
	case "return":
		w.loops.Return()
	case "set":
		if strings.HasPrefix(argument, "-") && strings.Contains(argument, "e") || c.word(2).text == "errexit" {
			w.loops.Guarded = 1
		}
	default:
		w.loops.Call(name)
	}
}

// truth returns the value of a constant condition.
func (w *walker) truth(condition []*syntax.Stmt) (value, known bool) {
	if len(condition) == 0 {
		return false, false
	}
	last := condition[len(condition)-1]
	switch test := last.Cmd.(type) {
	case *syntax.ArithmCmd:
		value, known = true, isNonZero(test.X)
	case *syntax.TestClause:
		if only, ok := test.X.(*syntax.Word); ok {
			value, known = true, only.Lit() != ""
		}
	case *syntax.CallExpr:
		switch c := (command{words: w.words(test.Args)}); c.name() {
		case "true", ":", "sleep":
			value, known = true, true
		case "false":
			known = true
		case "[":
			value, known = true, len(c.words) == 3 && c.words[1].known && c.words[1].text != ""
		}
	}
	return value != last.Negated, known
}

func isNonZero(e syntax.ArithmExpr) bool {
	word, ok := e.(*syntax.Word)
	if !ok {
		return false
	}
	number, err := strconv.Atoi(word.Lit())
	return err == nil && number != 0
}
