package flow

import (
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// The callers of values only read what it returns.
var nothingKnown = []value{{}}

func (g *Graph) values(e *Expr) []value {
	if e == nil {
		return nothingKnown
	}
	var all []value
	add := func(values ...value) {
		for _, v := range values {
			if !slices.Contains(all, v) {
				all = append(all, v)
			}
		}
	}
	switch e.op {
	case constant:
		add(e.value)
	case read:
		return e.variable.values
	case either:
		for _, choice := range e.parts {
			add(g.values(choice)...)
		}
	case join:
		add(g.joined(e.parts)...)
	case element:
		for _, of := range g.values(e.parts[0]) {
			add(g.items(of)...)
		}
	case member:
		for _, of := range g.values(e.parts[0]) {
			add(g.members(of, e.parts[1])...)
		}
	case call:
		for _, callee := range g.values(e.parts[0]) {
			add(g.results(callee, e.parts[1:])...)
		}
	}
	return all
}

func (g *Graph) joined(parts []*Expr) []value {
	var whole strings.Builder
	for _, part := range parts {
		switch values := g.values(part); {
		case len(values) == 0:
			return nil
		case len(values) == 1 && values[0].kind == text:
			whole.WriteString(values[0].text)
		case len(values) == 1 && values[0].kind == list && whole.Len() == 0:
			// A command with more arguments after it.
			return []value{{kind: list, list: values[0].list, text: hole}}
		default:
			whole.WriteString(hole)
		}
		if whole.Len() > maxJoined {
			return nothingKnown
		}
	}
	if strings.Trim(whole.String(), hole) == "" {
		return nothingKnown
	}
	return []value{{kind: text, text: whole.String()}}
}

func (g *Graph) items(of value) []value {
	if of.kind != list {
		return nothingKnown
	}
	var all []value
	whole := !g.changeable[of.list] && of.text != hole
	for _, item := range of.list.parts {
		if item != nil && (item.value.kind != text || len(all) < maxConstants) {
			all = append(all, g.values(item)...)
		} else {
			whole = false
		}
	}
	if !whole {
		return append(all, value{})
	}
	g.reliedOn = true
	return all
}

func (g *Graph) members(of value, key *Expr) []value {
	switch of.kind {
	case unknown, text:
		return nothingKnown
	case method, within:
		return []value{of} // To use a part of it is to use it.
	case list:
		g.expose(of)
	}
	var all []value
	for _, k := range g.values(key) {
		known := k.kind == text && !strings.Contains(k.text, hole)
		switch {
		case of.kind == list && !known:
			all = append(all, g.items(of)...)
		case of.kind == list, of.kind == instance && !known:
			all = append(all, value{})
		case !known:
			all = append(all, value{kind: within, text: of.text})
		case of.kind == instance:
			all = append(all, value{kind: method, text: of.text + "." + k.text})
		case g.Dialect.Roles[of.text] == HoldsModules:
			all = append(all, value{kind: named, text: g.Dialect.Module(k.text)})
		default:
			name := g.Dialect.member(of.text, k.text)
			if strings.Count(name, ".") > maxDots || len(name) > facts.MaxName {
				name = of.text
			}
			all = append(all, value{kind: of.kind, text: name})
		}
	}
	return all
}

// results returns what a call can return.
func (g *Graph) results(callee value, args []*Expr) []value {
	if callee.kind != named && callee.kind != guessed {
		return nothingKnown
	}
	switch g.Dialect.Roles[callee.text] {
	case Imports:
		return g.modules(argument(args, 0))
	case MakesImporter:
		return []value{{kind: named, text: g.Dialect.Importer}}
	case Gets:
		return g.values(Member(argument(args, 0), argument(args, 1)))
	case Globals:
		if len(args) == 0 {
			return []value{{kind: named}}
		}
		return g.values(args[0])
	case Passes:
		return g.values(argument(args, 0))
	}
	if last := callee.text[strings.LastIndexByte(callee.text, '.')+1:]; last != "" && 'A' <= last[0] && last[0] <= 'Z' {
		return []value{{kind: instance, text: callee.text}}
	}
	return nothingKnown
}

func (g *Graph) modules(name *Expr) []value {
	var all []value
	for _, v := range g.values(name) {
		if v.kind != text || strings.Contains(v.text, hole) || isPath(v.text) {
			all = append(all, value{})
			continue
		}
		// Given a.b, Python's __import__ returns a.
		top, _, _ := strings.Cut(v.text, ".")
		all = append(all, value{kind: named, text: g.Dialect.Module(v.text)}, value{kind: named, text: g.Dialect.Module(top)})
	}
	return all
}

func isPath(module string) bool {
	return strings.HasPrefix(module, ".") || strings.HasPrefix(module, "/") || strings.HasPrefix(module, "file:")
}

func argument(args []*Expr, i int) *Expr {
	if i < len(args) {
		return args[i]
	}
	return nil
}
