package python

import (
	"slices"
	"strings"
)

func (w *walker) loop(n *node) {
	var endless func() bool
	head := n.child(0)
	if n.kind == "for_statement" {
		head = n.child(1)
		var sure span
		if body := n.child(2); body != nil {
			sure = span{body.start, body.end}
		}
		w.assign(n.first, w.each(head), sure)
		if head.is("call") && (head.first.is("identifier") || head.first.is("attribute") && head.first.first.is("identifier")) {
			callee := w.lower(head.first)
			endless = func() bool { return w.Is(callee, "itertools.count", "itertools.cycle") }
		}
	} else {
		w.use(head)
		if value, known := w.truth(head); value && known {
			endless = func() bool { return true }
		}
	}
	if head == nil {
		return
	}
	w.loops.Loop(w.line(n), endless)
	w.use(head.next)
	w.loops.End()
	// A break in the else clause belongs to the loop outside.
	for rest := head.next; rest != nil; rest = rest.next {
		w.use(rest.next)
	}
}

func (w *walker) try(n *node) {
	guarded := n.child(1).is("except_clause")
	for part := range n.children() {
		if guarded && part == n.first {
			w.loops.Guarded++
			w.use(part)
			w.loops.Guarded--
		} else {
			w.use(part)
		}
	}
}

// with counts a manager that expects an exception as a try.
func (w *walker) with(n *node) {
	defer func(guarded int) { w.loops.Guarded = guarded }(w.loops.Guarded)
	for item := range n.first.children() {
		manager := item.first
		if manager.is("as_pattern") {
			manager = manager.first
		}
		if !manager.is("call") {
			continue
		}
		callee := w.text(manager.first)
		if slices.Contains([]string{"suppress", "raises", "assertRaises"}, callee[strings.LastIndexByte(callee, '.')+1:]) {
			w.loops.Guarded++
		}
	}
	w.useChildren(n)
}

// truth returns the value of a constant condition.
func (w *walker) truth(n *node) (value, known bool) {
	if n == nil {
		return false, false
	}
	switch n.kind {
	case "true":
		return true, true
	case "false", "none":
		return false, true
	case "integer", "float":
		return strings.ContainsAny(w.text(n), "123456789"), true
	case "string":
		return true, n.child(1).is("string_content")
	case "parenthesized_expression":
		return w.truth(n.first)
	case "not_operator":
		value, known = w.truth(n.first)
		return !value, known
	case "comparison_operator":
		left := w.text(n.first)
		return true, n.first.is("integer") && strings.ReplaceAll(w.text(n), " ", "") == left+"=="+left
	}
	return false, false
}
