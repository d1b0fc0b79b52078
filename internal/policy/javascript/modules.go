package javascript

import (
	"bytes"
	"strings"

	"github.com/tdewolff/parse/v2/js"

	"github.com/sandq-dev/sandq/internal/policy/facts"
	"github.com/sandq-dev/sandq/internal/policy/flow"
)

// module notes an import of the module that a string literal names.
func (w *walker) module(literal []byte) *flow.Expr {
	w.pass(literal)
	if bytes.ContainsRune(literal, '\\') {
		w.Report.Add(facts.Use{Kind: facts.Evaluates, Name: "import", Line: w.here, Hidden: true})
		return nil
	}
	return w.Import(string(literal[1:len(literal)-1]), w.here)
}

func (w *walker) passAliases(list []js.Alias) {
	for _, alias := range list {
		w.pass(alias.Name)
		w.pass(alias.Binding)
	}
}

func (w *walker) importStatement(s *js.ImportStmt) {
	w.pass(s.Default)
	w.passAliases(s.List)
	module := w.module(s.Module)
	bind := func(name []byte, value *flow.Expr) {
		w.imported[string(name)] = true
		w.Assign(w.byName(string(name)), value)
	}
	if s.Default != nil {
		bind(s.Default, module)
	}
	for _, alias := range s.List {
		bind(alias.Binding, exported(module, alias))
	}
}

func (w *walker) exportStatement(s *js.ExportStmt) {
	w.passAliases(s.List)
	w.use(s.Decl)
	if s.Module == nil {
		for _, alias := range s.List {
			// The parser links no export to its variable, but what is imported goes by name.
			if name := sourceName(alias); w.imported[name] {
				w.Use(flow.Read(w.byName(name)), w.here)
			}
		}
		return
	}
	module := w.module(s.Module)
	for _, alias := range s.List {
		w.Use(exported(module, alias), w.here)
	}
}

// exported returns what one item of an import or an export takes from its module.
func exported(module *flow.Expr, alias js.Alias) *flow.Expr {
	if sourceName(alias) == "*" {
		return module
	}
	return flow.Member(module, text([]byte(strings.Trim(sourceName(alias), `"'`))))
}

// sourceName is the a of "a as b", or of "a".
func sourceName(alias js.Alias) string {
	if alias.Name == nil {
		return string(alias.Binding)
	}
	return string(alias.Name)
}
