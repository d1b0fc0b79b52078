package javascript

import (
	"slices"

	"github.com/tdewolff/parse/v2/js"

	"github.com/sandq-dev/sandq/internal/policy/flow"
)

var powerful = []string{"require", "module", "eval", "Function", "process", "globalThis", "global"}

func (w *walker) global(name string) *flow.Expr {
	switch name {
	case "undefined", "NaN", "Infinity", "arguments", "exports", "__dirname", "__filename":
		return nil
	}
	return flow.Named(w.Dialect.Module(name))
}

func (w *walker) variable(v *js.Var) *flow.Var {
	w.pass(v.Data)
	for v.Link != nil {
		v = v.Link
	}
	if v.Decl == js.NoDecl {
		return w.byName(string(v.Data))
	}
	if w.declared[v] == nil {
		w.declared[v] = &flow.Var{}
		// "var" leaves a global, or a parameter of CommonJS's, as it is.
		if name := string(v.Data); v.Decl == js.VariableDecl && slices.Contains(powerful, name) {
			w.Assign(w.declared[v], w.global(name))
		}
	}
	return w.declared[v]
}

func (w *walker) byName(name string) *flow.Var {
	if w.undeclared[name] == nil {
		w.undeclared[name] = &flow.Var{}
	}
	return w.undeclared[name]
}
