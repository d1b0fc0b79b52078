package flow

import (
	"slices"

	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// What keeps the values of a variable finite.
const (
	maxConstants = 32
	maxNames     = 128
	maxDots      = 4
	maxJoined    = 16 << 10
)

// A Graph holds the assignments and uses of one source.
type Graph struct {
	Dialect *Dialect
	Report  facts.Report

	assignments []assignment
	sites       []site
	defined     map[string]bool
	// The lists whose items may not be the ones written, and whether any other's have been relied on.
	changeable map[*Expr]bool
	reliedOn   bool
}

type assignment struct {
	to   *Var
	from *Expr
}

// Assign notes that a variable may hold an expression's value.
func (g *Graph) Assign(to *Var, from *Expr) {
	if from == nil {
		g.hold(to, value{})
	} else {
		g.assignments = append(g.assignments, assignment{to, from})
	}
}

// Inherit gives a variable what an earlier source left in it.
func (g *Graph) Inherit(to *Var, alias facts.Alias) {
	if alias.Instance {
		g.hold(to, value{kind: instance, text: alias.For})
	} else {
		g.hold(to, value{kind: named, text: alias.For})
	}
}

// Export reports what a global stands for. It follows Solve.
func (g *Graph) Export(name string, v *Var) {
	for _, held := range v.values {
		if held.kind == named || held.kind == instance || held.kind == guessed && g.Dialect.Roles[held.text] != 0 {
			g.Report.Aliases = append(g.Report.Aliases, facts.Alias{Name: name, For: held.text, Instance: held.kind == instance})
		}
	}
}

// Solve works out what every variable can hold, and reports what the source uses.
func (g *Graph) Solve() {
	g.propagate()
	if g.reliedOn {
		for _, s := range g.sites {
			// This also exposes each list of which a member is taken.
			if values := g.values(s.expr); s.how == escapes {
				g.expose(values...)
			}
		}
		g.propagate()
	}
	for _, s := range g.sites {
		g.report(s)
	}
}

// expose notes that code may change the lists among some values.
func (g *Graph) expose(values ...value) {
	for _, v := range values {
		if v.kind != list || g.changeable[v.list] {
			continue
		}
		if g.changeable == nil {
			g.changeable = map[*Expr]bool{}
		}
		g.changeable[v.list] = true
		for _, item := range v.list.parts {
			g.expose(g.values(item)...)
		}
	}
}

func (g *Graph) propagate() {
	for grew := true; grew; slices.Reverse(g.assignments) {
		grew = false
		for _, a := range g.assignments {
			for _, v := range g.values(a.from) {
				grew = g.hold(a.to, v) || grew
			}
		}
	}
}

// Is reports whether an expression can only be one of the things named. It follows Solve.
func (g *Graph) Is(e *Expr, names ...string) bool {
	values := g.values(e)
	return len(values) == 1 && values[0].kind == named && slices.Contains(names, values[0].text)
}

// hold reports whether the variable gained a value.
func (g *Graph) hold(to *Var, v value) bool {
	if slices.Contains(to.values, v) {
		return false
	}
	if (v.kind == text || v.kind == list) && len(to.values) >= maxConstants {
		return g.hold(to, value{})
	} else if len(to.values) >= maxNames && v.kind != unknown {
		g.Report.Fail(0, "gives one variable too many modules and functions to follow")
		return false
	}
	to.values = append(to.values, v)
	return true
}
