package flow

import (
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// What a shell cannot know either.
const expansion = "${1}"

// reportCommands hands what a call runs to the analysis of Bash, and returns whether that was all.
func (g *Graph) reportCommands(s site, role Role) bool {
	all := true
	run := func(line string) {
		g.Report.AddRun(facts.Run{Language: language.Bash.Name, Code: line, Line: s.line})
	}
	for _, first := range g.values(argument(s.args, 0)) {
		program := strings.ReplaceAll(first.text, hole, expansion)
		if g.isInterpreter(first) {
			program, first.kind = g.Dialect.Command, text
		}
		switch {
		case first.kind == list:
			run(g.words(first))
		case first.kind != text:
			all = false
		case role == RunsLine || len(s.args) == 1:
			run(program)
		default:
			for _, rest := range g.values(s.args[1]) {
				run(program + " " + g.words(rest))
			}
		}
	}
	return all
}

func (g *Graph) isInterpreter(v value) bool {
	return v.kind == named && g.Dialect.Roles[v.text] == Interpreter
}

// words writes a list as a shell's words.
func (g *Graph) words(l value) string {
	if l.kind != list {
		return expansion
	}
	var words []string
	for _, item := range l.list.parts {
		word := hole
		if values := g.values(item); len(values) == 1 && values[0].kind == text {
			word = values[0].text
		} else if len(values) == 1 && g.isInterpreter(values[0]) {
			word = g.Dialect.Command
		}
		word = strings.ReplaceAll(word, `'`, `'\''`)
		words = append(words, `'`+strings.ReplaceAll(word, hole, `'"`+expansion+`"'`)+`'`)
	}
	if l.text == hole {
		words = append(words, expansion)
	}
	return strings.Join(words, " ")
}
