package python

import (
	"strings"

	"github.com/sandq-dev/sandq/internal/policy/facts"
	"github.com/sandq-dev/sandq/internal/policy/flow"
)

// imported returns the dotted name in one item of an import, and its alias if it has one.
func (w *walker) imported(n *node) (name, alias string) {
	if n.is("aliased_import") {
		n, alias = n.first, w.name(n.last)
	}
	var parts []string
	for part := range n.children() {
		parts = append(parts, w.name(part))
	}
	return strings.Join(parts, "."), alias
}

func (w *walker) importModules(n *node) {
	for item := range n.children() {
		name, alias := w.imported(item)
		module := w.Import(name, w.line(item))
		if alias == "" {
			alias, _, _ = strings.Cut(name, ".")
			module = flow.Named(w.Dialect.Module(alias))
		}
		w.bind(w.scope, alias, module, w.after(n))
	}
}

func (w *walker) importMembers(n *node) {
	if n.first == nil {
		return
	}
	from, _ := w.imported(n.first)
	relative := n.first.is("relative_import")
	for item := n.first.next; item != nil; item = item.next {
		name, alias := w.imported(item)
		if alias == "" {
			alias = name
		}
		switch {
		case relative:
			// The file is analysed for itself, but it may pass on a module.
			w.bind(w.scope, alias, flow.Member(flow.Guessed("."), flow.Text(name)), w.after(n))
		case item.is("wildcard_import"):
			w.Import(from, w.line(item))
			w.Report.Add(facts.Use{Kind: facts.Function, Name: from + ".*", Line: w.line(item)})
			w.stars, w.lastStar = append(w.stars, w.Dialect.Module(from)), n.start
		default:
			w.bind(w.scope, alias, w.Import(from+"."+name, w.line(item)), w.after(n))
		}
	}
}
