package python

import (
	"slices"

	"github.com/sandq-dev/sandq/internal/policy/facts"
	"github.com/sandq-dev/sandq/internal/policy/flow"
)

// A scope is the module, a class, a function or a comprehension.
type scope struct {
	parent *scope
	kind   scopeKind
	// Whether its code runs later than where it stands.
	deferred  bool
	variables map[string]*variable
	// The names that it declares global or nonlocal, with the scope in which each is then sought.
	outer map[string]*scope
}

type scopeKind int

const (
	moduleScope scopeKind = iota
	classScope
	functionScope
	comprehensionScope
)

type variable struct {
	flow.Var
	// The stretches of source in which it is sure to be bound. Elsewhere a name of the module or of
	// a class may still mean a builtin.
	bound   []span
	deleted bool
}

type span struct{ start, end int }

// A reference is a name that is read or assigned. It is resolved once every scope is known.
type reference struct {
	name  string
	scope *scope
	at    int
	// The result of reading, which resolve fills in, or else the value assigned.
	expr    *flow.Expr
	assigns bool
}

func (w *walker) enter(kind scopeKind) {
	w.scope = &scope{parent: w.scope, kind: kind, deferred: w.scope.deferred || kind == functionScope}
}

func (w *walker) leave() { w.scope = w.scope.parent }

func (s *scope) variable(name string) *variable {
	if s.variables == nil {
		s.variables = map[string]*variable{}
	}
	if s.variables[name] == nil {
		s.variables[name] = &variable{}
	}
	return s.variables[name]
}

// declare notes a global or nonlocal statement.
func (w *walker) declare(n *node, in *scope) {
	for name := range n.children() {
		if in != nil && w.scope != w.module {
			if w.scope.outer == nil {
				w.scope.outer = map[string]*scope{}
			}
			w.scope.outer[w.name(name)] = in
		}
	}
}

// bind assigns to a name, which is then sure to be bound for a stretch.
func (w *walker) bind(in *scope, name string, value *flow.Expr, sure span) {
	if outer := in.outer[name]; outer != nil {
		if outer == w.module {
			outer.variable(name)
		}
		w.references = append(w.references, reference{name: name, scope: outer, expr: value, assigns: true})
		return
	}
	v := in.variable(name)
	if in.kind <= classScope {
		v.bound = append(v.bound, sure)
	}
	w.Assign(&v.Var, value)
}

func (w *walker) read(name string, in *scope, at int) *flow.Expr {
	result := &flow.Expr{}
	w.references = append(w.references, reference{name: name, scope: in, at: at, expr: result})
	return result
}

func (w *walker) resolve(inherited []facts.Alias) {
	earlier := &scope{}
	for _, alias := range inherited {
		if alias.Name == "*" {
			w.stars = append(w.stars, alias.For)
		} else {
			w.Inherit(&earlier.variable(alias.Name).Var, alias)
		}
	}
	slices.Sort(w.stars)
	w.stars = slices.Compact(w.stars)
	for _, r := range w.references {
		variables, sure := w.lookUp(r)
		if r.assigns {
			for _, v := range variables {
				w.Assign(&v.Var, r.expr)
			}
			continue
		}
		if sure && len(variables) == 1 {
			*r.expr = *flow.Read(&variables[0].Var)
			continue
		}
		var choices []*flow.Expr
		for _, v := range variables {
			choices = append(choices, flow.Read(&v.Var))
		}
		if !sure {
			choices = append(choices, w.unbound(r.name, earlier)...)
		}
		if either := flow.Either(choices...); either != nil {
			*r.expr = *either
		}
	}
}

// unbound returns what a global can be where this source has not bound it.
func (w *walker) unbound(name string, earlier *scope) []*flow.Expr {
	var choices []*flow.Expr
	if v := earlier.variables[name]; v != nil {
		choices = append(choices, flow.Read(&v.Var))
	}
	switch {
	case name == "__name__":
		choices = append(choices, flow.Text("__main__"))
	case predefined()[name]:
		choices = append(choices, flow.Named(w.Dialect.Module(name)))
	case choices == nil:
		choices = append(choices, nil)
	}
	for _, module := range w.stars {
		choices = append(choices, flow.Member(flow.Guessed(module), flow.Text(name)))
	}
	return choices
}

// lookUp returns the variables that a name can mean, and whether it is sure to mean one of them.
func (w *walker) lookUp(r reference) (variables []*variable, sure bool) {
	for s := r.scope; s != nil; s = s.parent {
		if s.outer[r.name] == w.module {
			s = w.module
		}
		v := s.variables[r.name]
		if v == nil || s.kind == classScope && s != r.scope {
			continue
		}
		variables = append(variables, v)
		if s.kind >= functionScope && r.scope.kind != classScope || w.isBound(v, s, r) {
			return variables, true
		}
	}
	return variables, false
}

func (w *walker) isBound(v *variable, in *scope, r reference) bool {
	at := r.at
	if in == w.module && r.scope.deferred {
		// A function cannot run before the module's next call.
		at = len(w.source)
		if next, _ := slices.BinarySearch(w.topCalls, r.at); next < len(w.topCalls) {
			at = w.topCalls[next]
		}
	}
	return !v.deleted && slices.ContainsFunc(v.bound, func(sure span) bool {
		return sure.start >= w.lastStar && (sure.start <= r.at && r.at <= sure.end || sure.start <= at && at <= sure.end)
	})
}
