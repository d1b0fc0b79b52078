package bash

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// names holds what is certain of a script's variables and functions.
type names struct {
	// The assignment of each variable that is set at the top level, and named nowhere else but to be read.
	constants map[string]*syntax.Assign
	// Where each function is first defined at the top level, unless it may be unset.
	functions map[string]syntax.Pos
}

func findNames(script *syntax.File) names {
	found := names{map[string]*syntax.Assign{}, map[string]syntax.Pos{}}
	for _, s := range script.Stmts {
		var assignments []*syntax.Assign
		switch c := s.Cmd.(type) {
		case *syntax.FuncDecl:
			if c.Name != nil && !s.Background && !found.functions[c.Name.Value].IsValid() {
				found.functions[c.Name.Value] = c.Pos()
			}
		case *syntax.CallExpr:
			if len(c.Args) == 0 {
				assignments = c.Assigns
			}
		case *syntax.DeclClause:
			if c.Variant.Value == "export" || c.Variant.Value == "readonly" {
				assignments = c.Args
			}
		}
		for _, a := range assignments {
			if a.Name != nil && a.Value != nil && a.Index == nil && !a.Append && !s.Background {
				found.constants[a.Name.Value] = a
			}
		}
	}
	if len(found.constants)+len(found.functions) > 0 {
		found.dropUncertain(script)
	}
	return found
}

// dropUncertain forgets a variable whose name could reach read, declare, a loop or the like.
func (n names) dropUncertain(script *syntax.File) {
	reading := map[*syntax.Lit]bool{}
	mention := func(text string) {
		if text == "IFS" {
			clear(n.constants)
		}
		name, _, _ := strings.Cut(text, "=")
		delete(n.constants, name)
		delete(n.constants, text[strings.LastIndexByte(text, '=')+1:])
	}
	syntax.Walk(script, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ParamExp:
			reading[node.Param] = node.Exp == nil
		case *syntax.Assign:
			reading[node.Name] = node.Name != nil && n.constants[node.Name.Value] == node && node.Name.Value != "IFS"
		case *syntax.CallExpr:
			if len(node.Args) > 0 && node.Args[0].Lit() == "unset" {
				clear(n.functions)
			}
		case *syntax.SglQuoted:
			mention(node.Value)
		case *syntax.Lit:
			if !reading[node] {
				mention(node.Value)
			}
		}
		return true
	})
}

// isFunction reports whether a name is sure to be the script's own. One function may call another
// that follows it.
func (n names) isFunction(name string, at syntax.Pos, inFunction bool) bool {
	defined := n.functions[name]
	return defined.IsValid() && (at.After(defined) || inFunction && !isSpecial(name))
}
