package flow

import (
	"strings"

	"github.com/sandq-dev/sandq/internal/policy/facts"
)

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
	if s.how == mentioned || name != v.text && v.kind == method {
		return false
	} else if name != v.text {
		s.how, s.args = escapes, nil // As in eval.call(...).
	}
	g.reportRole(s, role, name)
	return g.Dialect.Roles[name] != 0
}

func (g *Graph) reportWithin(s site, owner string) {
	g.Report.Add(facts.Use{Kind: facts.Function, Name: owner, Line: s.line, Hidden: true})
	if s.how == mentioned {
		return
	}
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
				g.Report.AddRun(facts.Run{Language: g.Dialect.Language, Code: v.text, Line: s.line, Shares: true})
			default:
				g.Report.AddRun(facts.Run{Language: g.Dialect.Language, Path: v.text, Line: s.line})
			}
		}
	}
}
