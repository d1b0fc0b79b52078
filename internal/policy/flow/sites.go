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
	called
)

// Use notes that an expression's value goes where it is not followed.
func (g *Graph) Use(e *Expr, line int) {
	if e != nil && e.value.kind != text && e.value.kind != list {
		g.sites = append(g.sites, site{expr: e, line: line})
	}
}

// Keep notes that an expression's value is assigned to a variable, and returns the expression.
func (g *Graph) Keep(e *Expr, line int) *Expr {
	if e != nil {
		g.sites = append(g.sites, site{expr: e, line: line, how: kept})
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

// Define notes that the source has a function of its own by this name.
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
		g.Report.Runs = append(g.Report.Runs, facts.Run{Language: g.Dialect.Language, Path: strings.TrimPrefix(module, "file://"), Line: line})
	}
	return nil
}

func (g *Graph) report(s site) {
	identified := false
	for _, v := range g.values(s.expr) {
		switch v.kind {
		case named, guessed, method:
			identified = g.reportName(s, v) || identified
		case within:
			g.reportWithin(s, v.text)
		}
	}
	if role := g.Dialect.Methods[s.method]; role != 0 && !identified && !g.defined[s.method] {
		g.reportRole(s, role, s.method)
	}
}

// reportName returns whether it is known what the value does.
func (g *Graph) reportName(s site, v value) bool {
	if v.text == "" {
		return false
	}
	g.Report.Add(facts.Use{Kind: facts.Function, Name: v.text, Line: s.line, Incidental: v.kind != named})
	role, name := g.Dialect.role(v.text)
	if name != v.text {
		if v.kind == method {
			return false
		}
		s.how, s.args = escapes, nil // As in eval.call(...).
	}
	g.reportRole(s, role, name)
	return role != Inert
}

func (g *Graph) reportWithin(s site, owner string) {
	g.Report.Add(facts.Use{Kind: facts.Function, Name: owner, Line: s.line, Hidden: true})
	if role, name := g.Dialect.role(owner); role != Inert {
		if role == HoldsModules {
			role = Imports
		}
		g.reportRole(site{line: s.line}, role, name)
	}
	var effects [facts.EndlessLoop]bool
	for name, role := range g.Dialect.Roles {
		effects[role.effect()] = effects[role.effect()] || facts.Within(name, owner)
	}
	for _, kind := range []facts.Kind{facts.Deletes, facts.Starts} {
		if effects[kind] {
			g.Report.Add(facts.Use{Kind: kind, Name: owner, Line: s.line, Hidden: true})
		}
	}
	if effects[facts.Starts] {
		g.Report.Add(facts.Use{Kind: facts.Command, Name: owner, Line: s.line, Hidden: true})
	}
	if effects[facts.Evaluates] {
		g.Report.Add(facts.Use{Kind: facts.Evaluates, Name: owner, Line: s.line, Hidden: true})
	}
}

func (g *Graph) reportRole(s site, role Role, name string) {
	if effect := role.effect(); effect != 0 {
		g.Report.Add(facts.Use{Kind: effect, Name: name, Line: s.line})
	}
	if s.how == kept {
		return // What it is called with shows where it is called.
	}
	hidden := facts.Use{Kind: facts.Evaluates, Name: name, Line: s.line, Hidden: true}
	switch role {
	case RunsLine, RunsProgram, RunsHidden:
		if hidden.Kind = facts.Command; role == RunsHidden || !g.reportCommands(s, role) {
			g.Report.Add(hidden)
		}
	case LoadsHidden:
		g.Report.Add(hidden)
	case Imports, Evaluates, LoadsScript, RunsScript:
		for _, v := range g.values(argument(s.args, 0)) {
			switch {
			case v.kind != text || strings.Contains(v.text, hole):
				g.Report.Add(hidden)
			case role == Imports:
				g.Import(v.text, s.line)
			case role == Evaluates:
				g.Report.Runs = append(g.Report.Runs, facts.Run{Language: g.Dialect.Language, Code: v.text, Line: s.line, Shares: true})
			default:
				g.Report.Runs = append(g.Report.Runs, facts.Run{Language: g.Dialect.Language, Path: v.text, Line: s.line})
			}
		}
	}
}
