package javascript

import (
	"github.com/tdewolff/parse/v2/js"

	"github.com/sandq-dev/sandq/internal/policy/flow"
)

// declare lowers one item of a var, let or const.
func (w *walker) declare(item js.BindingElement) {
	value := &flow.Var{}
	w.bind(js.BindingElement{Binding: item.Binding}, flow.Read(value))
	if item.Default != nil {
		w.Assign(value, w.assigned(item.Binding, item.Default))
	} else {
		w.Assign(value, nil)
	}
}

// assigned lowers the right side of an assignment.
func (w *walker) assigned(target js.INode, source js.IExpr) *flow.Expr {
	if name, ok := target.(*js.Var); ok {
		w.functionName = string(name.Data)
	}
	value := w.lower(source)
	w.functionName = ""
	return w.Keep(value, w.here)
}

// bind gives a value to the names in a declaration's or a parameter's pattern.
func (w *walker) bind(element js.BindingElement, value *flow.Expr) {
	fallback := &flow.Var{}
	if element.Default != nil {
		value = flow.Either(value, flow.Read(fallback))
	}
	switch target := element.Binding.(type) {
	case *js.Var:
		w.Assign(w.variable(target), value)
	case *js.BindingArray:
		for _, item := range target.List {
			w.bind(item, flow.Element(value))
		}
		w.bind(js.BindingElement{Binding: target.Rest}, value)
	case *js.BindingObject:
		for _, item := range target.List {
			w.bind(item.Value, flow.Member(value, w.patternKey(item.Key, item.Value.Binding)))
		}
		if target.Rest != nil {
			w.Assign(w.variable(target.Rest), value)
		}
	}
	if element.Default != nil {
		w.Assign(fallback, w.use(element.Default))
	}
}

// assign gives a value to the names on the left of an assignment.
func (w *walker) assign(target js.IExpr, value *flow.Expr) {
	switch target := target.(type) {
	case *js.Var:
		w.Assign(w.variable(target), value)
	case *js.GroupExpr:
		w.assign(target.X, value)
	case *js.BinaryExpr: // With a default.
		fallback := &flow.Var{}
		w.assign(target.X, flow.Either(value, flow.Read(fallback)))
		w.Assign(fallback, w.use(target.Y))
	case *js.ArrayExpr:
		for _, item := range target.List {
			w.assign(item.Value, flow.Element(value))
		}
	case *js.ObjectExpr:
		for _, property := range target.List {
			if property.Spread {
				w.assign(property.Value, value)
				continue
			}
			w.assign(property.Value, flow.Member(value, w.patternKey(property.Name, property.Value)))
			w.use(property.Init)
		}
	default:
		w.mention(target)
		w.Use(value, w.here)
	}
}

// patternKey lowers a property's name. In {a} that is also its value, and is passed only once.
func (w *walker) patternKey(key *js.PropertyName, value js.INode) *flow.Expr {
	if v, ok := value.(*js.Var); ok && (key == nil || key.IsIdent(v.Data)) {
		return flow.Text(string(v.Data))
	}
	return w.key(key)
}

func (w *walker) key(name *js.PropertyName) *flow.Expr {
	switch {
	case name == nil:
		return nil
	case name.Computed != nil:
		return w.use(name.Computed)
	case name.Literal.TokenType == js.StringToken:
		return w.lower(&name.Literal)
	}
	w.pass(name.Literal.Data)
	return flow.Text(string(name.Literal.Data))
}

func (w *walker) function(name string, parameters js.Params, body *js.BlockStmt) {
	first := w.received
	w.functionName, w.received = "", nil
	w.Define(name)
	w.loops.Function(name)
	for _, parameter := range parameters.List {
		w.bind(parameter, first)
		first = nil
	}
	w.bind(js.BindingElement{Binding: parameters.Rest}, nil)
	w.statement(body)
	w.loops.End()
}

func (w *walker) method(m *js.MethodDecl) {
	w.key(&m.Name.PropertyName)
	w.function(string(m.Name.Literal.Data), m.Params, &m.Body)
}

func (w *walker) class(c *js.ClassDecl) {
	if c.Name != nil {
		w.Assign(w.variable(c.Name), nil)
	}
	w.use(c.Extends)
	for _, element := range c.List {
		if element.Method != nil {
			w.method(element.Method)
			continue
		}
		w.statement(element.StaticBlock)
		w.key(&element.Name.PropertyName)
		w.use(element.Init)
	}
}
