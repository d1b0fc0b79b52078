package python

import "github.com/sandq-dev/sandq/internal/policy/flow"

// statement lowers whatever has no value.
func (w *walker) statement(n *node) {
	switch n.kind {
	case "block":
		outer := w.blockEnd
		w.blockEnd = n.end
		w.useChildren(n)
		w.blockEnd = outer
	case "import_statement":
		w.importModules(n)
	case "import_from_statement":
		w.importMembers(n)
	case "future_import_statement", "dotted_name":
	case "function_definition", "class_definition":
		w.definition(n)
	case "global_statement":
		w.declare(n, w.module)
	case "nonlocal_statement":
		w.declare(n, w.scope.parent)
	case "delete_statement":
		w.forget(n)
	case "while_statement", "for_statement":
		w.loop(n)
	case "try_statement":
		w.try(n)
	case "with_statement":
		w.with(n)
	case "break_statement":
		w.loops.Break(1)
	case "return_statement", "yield":
		w.loops.Return()
		w.useChildren(n)
	case "raise_statement", "assert_statement":
		w.loops.Throw()
		w.useChildren(n)
	case "case_pattern":
		w.capture(n)
	case "comparison_operator":
		for side := range n.children() {
			w.Mention(w.lower(side), w.line(side))
		}
	case "type":
		w.asType(n.first)
	default:
		w.useChildren(n)
	}
}

// asType lowers a type, to name which is not to use it.
func (w *walker) asType(n *node) {
	w.quiet++
	w.use(n)
	w.quiet--
}

// after is the rest of the block that n is in.
func (w *walker) after(n *node) span { return span{n.end, w.blockEnd} }

// definition lowers a function, a lambda or a class.
func (w *walker) definition(n *node) {
	name, kind, sure := "", functionScope, w.after(n)
	if n.kind == "class_definition" {
		kind = classScope
	}
	if n.kind != "lambda" {
		name = w.name(n.first)
		if w.scope.kind == classScope {
			w.Define(name)
		}
	}
	outer := w.scope
	w.enter(kind)
	inner := w.scope
	// All but the body is evaluated outside.
	w.scope = outer
	for part := range n.children() {
		switch {
		case part == n.last, part == n.first && name != "":
		case part.kind == "parameters", part.kind == "lambda_parameters":
			w.parameters(part, inner)
		default:
			w.use(part)
		}
	}
	w.scope = inner
	if kind == functionScope {
		w.loops.Function(name)
		defer w.loops.End()
	}
	w.use(n.last)
	w.leave()
	if name != "" {
		if kind == functionScope && n.last != nil {
			sure.start = n.last.start
		}
		w.bind(outer, name, nil, sure)
	}
}

func (w *walker) parameters(n *node, in *scope) {
	for parameter := range n.children() {
		name := parameter
		for name.first != nil {
			name = name.first
		}
		w.bind(in, w.name(name), nil, span{})
		for part := range parameter.children() {
			if part.kind == "type" {
				w.use(part)
			} else if part != parameter.first {
				w.bind(in, w.name(name), w.use(part), span{})
			}
		}
	}
}

// assign binds the names in a target.
func (w *walker) assign(target *node, value *flow.Expr, sure span) {
	if target == nil {
		return
	}
	switch target.kind {
	case "identifier":
		w.bind(w.scope, w.name(target), value, sure)
	case "attribute", "subscript":
		w.Mention(w.lower(target), w.line(target))
		w.Use(value, w.line(target))
	case "as_pattern_target", "parenthesized_expression":
		w.assign(target.first, value, sure)
	case "pattern_list", "tuple_pattern", "list_pattern", "tuple", "list", "list_splat_pattern":
		if target.first == target.last {
			value = flow.Either(value, flow.Element(value)) // (a) = b
		} else {
			value = flow.Element(value)
		}
		for part := range target.children() {
			w.assign(part, value, sure)
		}
	default:
		w.use(target)
	}
}

func (w *walker) forget(n *node) {
	for target := range n.children() {
		switch target.kind {
		case "identifier":
			in := w.scope
			if outer := in.outer[w.name(target)]; outer != nil {
				in = w.module
			}
			in.variable(w.name(target)).deleted = true
			w.Assign(&in.variable(w.name(target)).Var, nil)
		case "attribute", "subscript":
			w.Mention(w.lower(target), w.line(target))
		default:
			w.forget(target)
		}
	}
}

// capture binds the names in a pattern of a match statement.
func (w *walker) capture(n *node) {
	for part := range n.children() {
		switch {
		case part.kind == "identifier" && n.first == n.last:
			w.bind(w.scope, w.name(part), nil, w.after(part))
		case !n.is("class_pattern") || part != n.first:
			w.capture(part)
		}
	}
}
