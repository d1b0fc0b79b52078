package flow

import (
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// A site is a place where a source uses an expression.
type site struct {
	expr *Expr
	line int
	how  how
	args []*Expr
	// The member's name, if the expression is one.
	method string
}

type how uint8

const (
	// It goes where the graph cannot follow, and may be called there with anything.
	escapes how = iota
	kept
	// It is tested, computed with or replaced, and so is not called.
	mentioned
	called
)

// Use notes that an expression's value goes where it is not followed.
func (g *Graph) Use(e *Expr, line int) { g.note(e, line, escapes) }

// Keep notes that an expression's value is assigned to a variable, and returns the expression.
func (g *Graph) Keep(e *Expr, line int) *Expr { return g.note(e, line, kept) }

// Mention notes an expression that is not called as a result, and returns it.
func (g *Graph) Mention(e *Expr, line int) *Expr { return g.note(e, line, mentioned) }

func (g *Graph) note(e *Expr, line int, how how) *Expr {
	if e != nil && e.op != join && e.value.kind != text && e.value.kind != list {
		g.sites = append(g.sites, site{expr: e, line: line, how: how})
	}
	return e
}

// Call notes a call with its positional arguments, and returns its result. If the callee is a
// member, method is its name.
func (g *Graph) Call(callee *Expr, method string, args []*Expr, line int) *Expr {
	if callee != nil || g.Dialect.Methods[method] != 0 {
		g.sites = append(g.sites, site{callee, line, called, args, method})
	}
	if callee == nil {
		return nil
	}
	return &Expr{op: call, parts: append([]*Expr{callee}, args...)}
}

// Define notes that the source has a method of its own by this name.
func (g *Graph) Define(name string) {
	if g.Dialect.Methods[name] != 0 {
		if g.defined == nil {
			g.defined = map[string]bool{}
		}
		g.defined[name] = true
	}
}

// Import notes that a module is imported, and returns it.
func (g *Graph) Import(module string, line int) *Expr {
	switch module = strings.TrimPrefix(module, "node:"); {
	case strings.HasPrefix(module, "data:"):
		g.Report.Add(facts.Use{Kind: facts.Evaluates, Name: "import", Line: line, Hidden: true})
	case !isPath(module):
		g.Report.Add(facts.Use{Kind: facts.Import, Name: module, Line: line})
		return Named(g.Dialect.Module(module))
	case g.Dialect.Language != language.Python.Name && !strings.HasSuffix(module, ".json"):
		g.Report.AddRun(facts.Run{Language: g.Dialect.Language, Path: strings.TrimPrefix(module, "file://"), Line: line})
	}
	return nil
}
