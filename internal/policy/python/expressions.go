package python

import (
	"strings"

	"github.com/sandq-dev/sandq/internal/policy/flow"
)

// use lowers a node whose value is not followed further.
func (w *walker) use(n *node) *flow.Expr {
	e := w.lower(n)
	if e != nil && w.quiet == 0 && n.kind != "assignment" {
		w.Use(e, w.line(n))
	}
	return e
}

// each lowers what a loop goes through, and returns any of its items.
func (w *walker) each(n *node) *flow.Expr {
	if n.is("identifier") {
		return flow.Element(w.Keep(w.lower(n), w.line(n)))
	}
	return flow.Element(w.use(n))
}

func (w *walker) useChildren(n *node) {
	for child := range n.children() {
		w.use(child)
	}
}

func (w *walker) useEach(n *node) []*flow.Expr {
	var values []*flow.Expr
	for child := range n.children() {
		values = append(values, w.use(child))
	}
	return values
}

// lower returns a node's value, and notes all that happens inside it.
func (w *walker) lower(n *node) *flow.Expr {
	if n == nil {
		return nil
	}
	switch n.kind {
	case "integer", "float", "true", "false", "none":
		return nil
	case "identifier":
		return w.read(w.name(n), w.scope, n.start)
	case "string":
		return w.string(n)
	case "concatenated_string":
		return flow.Join(w.useEach(n)...)
	case "attribute":
		w.loops.Name(w.name(n.child(1)))
		return flow.Member(w.lower(n.first), flow.Text(w.name(n.child(1))))
	case "subscript":
		return w.subscript(n)
	case "call":
		return w.call(n)
	// The grammar reads *a.b() as (*a).b(), so a star is looked through.
	case "parenthesized_expression", "await", "list_splat":
		if n.kind == "await" {
			w.loops.Return()
		}
		for extra := n.child(1); extra != nil; extra = extra.next {
			w.use(extra)
		}
		return w.lower(n.first)
	case "list", "tuple", "set", "expression_list":
		return w.List(w.useEach(n))
	case "boolean_operator":
		return flow.Either(w.useEach(n)...)
	case "conditional_expression":
		w.use(n.child(1))
		return flow.Either(w.use(n.first), w.use(n.child(2)))
	case "binary_operator":
		return w.binary(n)
	case "assignment", "augmented_assignment", "named_expression", "as_pattern":
		return w.assignment(n)
	case "keyword_argument":
		w.loops.Name(w.name(n.first))
		w.use(n.child(1))
	case "lambda":
		w.definition(n)
	case "list_comprehension", "set_comprehension", "dictionary_comprehension", "generator_expression":
		w.comprehension(n)
	default:
		w.statement(n)
	}
	return nil
}

func (w *walker) subscript(n *node) *flow.Expr {
	of, key := w.lower(n.first), w.use(n.child(1))
	for extra := n.child(2); extra != nil; extra = extra.next {
		w.use(extra)
	}
	w.loops.Call("[]")
	return w.entry(n.first, n.child(1), flow.Member(of, key))
}

// entry adds the variable that is meant, if a dictionary's entry is one such as globals()["a"].
func (w *walker) entry(of, key *node, member *flow.Expr) *flow.Expr {
	if !of.is("call") || of.last.child(0) != nil || !key.is("string") || !key.child(1).is("string_content") {
		return member
	}
	switch w.text(of.first) {
	case "globals":
		return flow.Either(member, w.read(w.name(key.child(1)), w.module, key.start))
	case "locals", "vars":
		return flow.Either(member, w.read(w.name(key.child(1)), w.scope, key.start))
	}
	return member
}

func (w *walker) call(n *node) *flow.Expr {
	if !w.scope.deferred {
		w.topCalls = append(w.topCalls, n.start)
	}
	// A call in an annotation is a call like any other.
	defer func(quiet int) { w.quiet = quiet }(w.quiet)
	w.quiet = 0
	name, method, line := "", "", w.line(n)
	var receiver, callee *flow.Expr
	if n.first.is("attribute") && n.first.child(1) != nil {
		method, line = w.name(n.first.last), w.line(n.first.last)
		name, receiver = method, w.lower(n.first.first)
		callee = flow.Member(receiver, flow.Text(method))
	} else if callee = w.lower(n.first); n.first.is("identifier") {
		name = w.name(n.first)
	}
	w.loops.Call(name)
	var args []*flow.Expr
	if list := n.child(1); !list.is("argument_list") {
		args = append(args, w.use(list))
	}
	for list := n.child(1); list.is("argument_list"); list = list.next {
		for arg := range list.children() {
			switch {
			case name == "isinstance" && len(args) == 1:
				w.asType(arg)
			case arg.kind == "list_splat":
				w.use(arg)
				args = append(args, nil)
			default:
				args = append(args, w.use(arg))
			}
		}
	}
	result := w.Call(callee, method, args, line)
	switch {
	case method == "format" && n.first.first.is("string"):
		return flow.Template(receiver, "{")
	case method == "split" && n.first.first.is("string") && args == nil:
		return receiver
	case method == "get" && args != nil && w.isNamespace(n.first.first):
		return w.entry(n.first.first, n.child(1).child(0), flow.Member(receiver, args[0]))
	}
	return result
}

// isNamespace recognises the dictionaries whose keys are names.
func (w *walker) isNamespace(n *node) bool {
	if n.is("call") {
		return w.text(n.first) == "vars" || w.text(n.first) == "globals"
	}
	return n.is("attribute") && (w.text(n.last) == "__dict__" || w.text(n.last) == "modules")
}

func (w *walker) binary(n *node) *flow.Expr {
	sides := w.useEach(n)
	if len(sides) == 2 {
		switch strings.Trim(w.source[n.first.end:n.last.start], " \t\n\\") {
		case "+":
			return flow.Join(sides...)
		case "%":
			return flow.Template(sides[0], "%")
		}
	}
	return nil
}

func (w *walker) assignment(n *node) *flow.Expr {
	target, source := n.first, n.last
	if target == source {
		return w.use(target)
	}
	if n.kind == "as_pattern" {
		target, source = source, target
	}
	for extra := n.first.next; extra != n.last; extra = extra.next {
		w.use(extra)
	}
	if source.kind == "type" {
		return w.use(source) // An annotation alone binds nothing.
	}
	value := w.Keep(w.lower(source), w.line(source))
	switch n.kind {
	case "augmented_assignment":
		w.assign(target, nil, span{})
	case "named_expression":
		in := w.scope
		for in.kind == comprehensionScope {
			in = in.parent
		}
		w.bind(in, w.name(target), value, span{})
	case "as_pattern":
		w.assign(target, flow.Either(value, nil), w.after(n))
	default:
		w.assign(target, value, w.after(n))
	}
	return value
}

func (w *walker) comprehension(n *node) {
	outer := w.scope
	w.enter(comprehensionScope)
	inner := w.scope
	// Only the first iterable is evaluated outside.
	evaluatedIn := outer
	for part := range n.children() {
		if part.kind != "for_in_clause" {
			w.use(part)
			continue
		}
		for items := part.child(1); items != nil; items = items.next {
			w.scope = evaluatedIn
			value := w.each(items)
			w.scope, evaluatedIn = inner, inner
			w.assign(part.first, value, span{})
		}
	}
	w.leave()
}

func (w *walker) string(n *node) *flow.Expr {
	prefix := strings.ToLower(w.text(n.first))
	var parts []*flow.Expr
	for part := range n.children() {
		switch content := w.text(part); {
		case part.kind == "string_start", part.kind == "string_end":
		case part.kind != "string_content":
			values := w.useEach(part)
			if len(values) != 1 {
				values = []*flow.Expr{nil}
			}
			parts = append(parts, values[0])
		case strings.Contains(prefix, "r"):
			parts = append(parts, flow.Text(content))
		default:
			parts = append(parts, flow.Escaped(content))
		}
	}
	if parts == nil {
		return flow.Text("")
	} else if len(parts) == 1 && n.child(1).is("string_content") {
		return parts[0]
	}
	return flow.Join(parts...)
}
