// Package python owns the analysis of Python, which tree-sitter parses.
package python

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/sandq-dev/sandq/internal/policy/facts"
	"github.com/sandq-dev/sandq/internal/policy/flow"
	"github.com/sandq-dev/sandq/internal/policy/loops"
)

// A walker lowers one source's tree.
type walker struct {
	flow.Graph
	loops  loops.Tracker
	source string
	// The offset of each newline.
	newlines []int

	module, scope *scope
	// Where the innermost block ends.
	blockEnd int
	// Above zero where naming a function does not use it, as in an annotation.
	quiet      int
	references []reference
	// The modules that star imports have named, and where the last of them is.
	stars    []string
	lastStar int
	// The offsets of the calls that are outside any function.
	topCalls []int
}

// Analyse reports what a source does, given what earlier code has left in its globals.
func Analyse(source string, inherited []facts.Alias) facts.Report {
	w := &walker{Graph: flow.Graph{Dialect: dialect()}, module: &scope{}}
	w.scope, w.source = w.module, decode(source, &w.Report)
	root, fault := parse(w.source)
	if root == nil {
		return facts.Report{Fault: Missing}
	}
	for i := range len(w.source) {
		if w.source[i] == '\n' {
			w.newlines = append(w.newlines, i)
		}
	}
	if fault >= 0 {
		w.Report.Fail(w.line(&node{start: fault}), "has a syntax error at or after this line")
	}
	w.blockEnd = len(w.source)
	w.useChildren(root)
	w.resolve(inherited)
	w.Solve()
	w.loops.Report(&w.Report)
	for name, global := range w.module.variables {
		w.Export(name, &global.Var)
	}
	for _, module := range w.stars {
		w.Report.Aliases = append(w.Report.Aliases, facts.Alias{Name: "*", For: module})
	}
	return w.Report
}

func (w *walker) line(n *node) int {
	before, _ := slices.BinarySearch(w.newlines, n.start)
	return before + 1
}

func (w *walker) text(n *node) string {
	if n == nil {
		return ""
	}
	return w.source[n.start:n.end]
}

// name returns an identifier as Python compares it.
func (w *walker) name(n *node) string {
	name := w.text(n)
	if strings.ContainsFunc(name, func(c rune) bool { return c >= utf8.RuneSelf }) {
		return norm.NFKC.String(name)
	}
	return name
}
