// Package flow owns seeing through aliases, for Python and JavaScript alike. A language lowers its
// tree to assignments and uses of a few kinds of expression, and a Graph works out which modules,
// functions and constants each can stand for. Order is ignored: a variable may hold whatever is
// assigned to it anywhere.
package flow

import "slices"

// An Expr is an expression, as far as it matters here. Nil is one of which nothing is known.
type Expr struct {
	op       op
	value    value
	variable *Var
	parts    []*Expr
}

type op uint8

const (
	constant op = iota
	read
	either
	member
	element
	call
	join
)

// A value is one thing that an expression can stand for.
type value struct {
	kind kind
	text string
	list *Expr
}

type kind uint8

const (
	unknown kind = iota
	// A module or something in one, by its full name. The empty name is the global namespace.
	named
	// The same, if a star import gave it.
	guessed
	// An object of the class so named, and a member of one.
	instance
	method
	// A member, chosen at run time, of what is so named.
	within
	// A string, in which hole stands for each part that is not known.
	text
	list
)

const hole = "\uFDD0" // Not a character.

// A Var is a variable.
type Var struct{ values []value }

// Named is a module, a function or a global of the language's, by its full name.
func Named(name string) *Expr { return &Expr{value: value{kind: named, text: name}} }

// Guessed is a name that a star import may have bound.
func Guessed(name string) *Expr { return &Expr{value: value{kind: guessed, text: name}} }

// Text is a string.
func Text(s string) *Expr { return &Expr{value: value{kind: text, text: s}} }

// Read is whatever a variable holds.
func Read(v *Var) *Expr { return &Expr{op: read, variable: v} }

// Either is any one of its choices.
func Either(choices ...*Expr) *Expr { return compound(either, choices) }

// Join is a string made of its parts.
func Join(parts ...*Expr) *Expr { return compound(join, parts) }

func compound(op op, parts []*Expr) *Expr {
	if !slices.ContainsFunc(parts, func(part *Expr) bool { return part != nil }) {
		return nil
	}
	return &Expr{op: op, parts: parts}
}

// Member is of.key, or of[key].
func Member(of, key *Expr) *Expr {
	if of == nil {
		return nil
	}
	return &Expr{op: member, parts: []*Expr{of, key}}
}

// Element is any item of a list.
func Element(of *Expr) *Expr { return compound(element, []*Expr{of}) }

// List is a list. Its items go through variables, so that one may refer to the list itself.
func (g *Graph) List(items []*Expr) *Expr {
	l := compound(constant, items)
	if l == nil {
		return nil
	}
	for i, item := range items {
		if item != nil && item.op != constant {
			v := &Var{}
			g.Assign(v, item)
			items[i] = Read(v)
		}
	}
	l.value = value{kind: list, list: l}
	return l
}
