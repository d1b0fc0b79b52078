package javascript

import (
	"github.com/tdewolff/parse/v2/js"

	"github.com/sandq-dev/sandq/internal/policy/flow"
)

// use lowers an expression whose value is not followed further.
func (w *walker) use(e js.IExpr) *flow.Expr {
	value := w.lower(e)
	w.Use(value, w.here)
	return value
}

// mention lowers an expression that is only tested or computed with.
func (w *walker) mention(e js.IExpr) *flow.Expr {
	value := w.lower(e)
	return w.Mention(value, w.here)
}

// lower returns an expression's value, and notes all that happens inside it.
func (w *walker) lower(e js.IExpr) *flow.Expr {
	switch e := e.(type) {
	case *js.Var:
		return flow.Read(w.variable(e))
	case js.LiteralExpr:
		return w.lower(&e)
	case *js.LiteralExpr:
		if w.pass(e.Data); e.TokenType == js.StringToken {
			return text(e.Data[1 : len(e.Data)-1])
		} else if e.TokenType == js.ImportToken {
			return flow.Named("import")
		}
	case *js.TemplateExpr:
		return w.template(e)
	case *js.GroupExpr:
		return w.lower(e.X)
	case *js.DotExpr:
		value, _ := w.dot(e)
		return value
	case *js.IndexExpr:
		return flow.Member(w.lower(e.X), w.use(e.Y))
	case *js.CallExpr:
		return w.call(e.X, e.Args.List)
	case *js.NewExpr:
		if e.Args == nil {
			return w.call(e.X, nil)
		}
		return w.call(e.X, e.Args.List)
	case *js.BinaryExpr:
		return w.binary(e)
	case *js.UnaryExpr:
		if value := w.mention(e.X); e.Op == js.AwaitToken {
			w.loops.Return()
			return value
		}
	case *js.CondExpr:
		w.mention(e.Cond)
		return flow.Either(w.lower(e.X), w.lower(e.Y))
	case *js.CommaExpr:
		var last *flow.Expr
		for _, item := range e.List {
			last = w.mention(item)
		}
		return last
	case *js.ArrayExpr:
		items := make([]*flow.Expr, len(e.List))
		for i, item := range e.List {
			items[i] = w.use(item.Value)
		}
		return w.List(items)
	case *js.ObjectExpr:
		return w.object(e)
	default:
		w.declaration(e)
	}
	return nil
}

// declaration lowers whatever has no value that matters.
func (w *walker) declaration(e js.IExpr) {
	switch e := e.(type) {
	case *js.VarDecl:
		for _, item := range e.List {
			w.declare(item)
		}
	case *js.FuncDecl:
		name := w.functionName
		if e.Name != nil {
			name = string(e.Name.Data)
			w.Assign(w.variable(e.Name), nil)
		}
		w.function(name, e.Params, &e.Body)
	case *js.ArrowFunc:
		w.function(w.functionName, e.Params, &e.Body)
	case *js.MethodDecl:
		w.method(e)
	case *js.ClassDecl:
		w.class(e)
	case *js.YieldExpr:
		w.loops.Return()
		w.use(e.X)
	case nil, *js.NewTargetExpr, *js.ImportMetaExpr:
	default:
		w.Report.Fail(0, "has an expression that the analysis does not know")
	}
}

// dot returns a member, and what it is a member of.
func (w *walker) dot(e *js.DotExpr) (member, of *flow.Expr) {
	of = w.lower(e.X)
	name := memberName(e)
	w.pass([]byte(name))
	if name == "constructor" && isFunction(e.X) {
		return flow.Named("Function"), of
	}
	return flow.Member(of, flow.Text(name)), of
}

func memberName(e *js.DotExpr) string { return e.Y.String() }

func isFunction(e js.IExpr) bool {
	switch e := e.(type) {
	case *js.GroupExpr:
		return isFunction(e.X)
	case *js.DotExpr:
		return memberName(e) == "constructor"
	case *js.CallExpr: // Object.getPrototypeOf(async function () {})
		getter, ok := e.X.(*js.DotExpr)
		return ok && memberName(getter) == "getPrototypeOf" && len(e.Args.List) == 1 && isFunction(e.Args.List[0].Value)
	case *js.FuncDecl, *js.ArrowFunc:
		return true
	}
	return false
}

func (w *walker) call(function js.IExpr, list []js.Arg) *flow.Expr {
	var callee, receiver *flow.Expr
	name, method := "", ""
	if member, ok := function.(*js.DotExpr); ok {
		callee, receiver = w.dot(member)
		method = memberName(member)
		name = method
	} else if callee = w.lower(function); callee != nil {
		if v, ok := function.(*js.Var); ok {
			name = string(v.Data)
		}
	}
	at := w.here
	w.loops.Call(name)
	args := make([]*flow.Expr, len(list))
	for i, arg := range list {
		if w.functionName = ""; method == "then" && i == 0 {
			w.received = flow.Either(receiver, nil)
		}
		if args[i] = w.use(arg.Value); arg.Rest {
			args[i] = nil
		}
		w.received = nil
	}
	return w.Call(callee, method, args, at)
}

func (w *walker) binary(e *js.BinaryExpr) *flow.Expr {
	switch e.Op {
	case js.EqToken, js.AndEqToken, js.OrEqToken, js.NullishEqToken:
		value := &flow.Var{}
		w.assign(e.X, flow.Read(value))
		w.Assign(value, w.assigned(e.X, e.Y))
		return flow.Read(value)
	case js.AddEqToken:
		w.assign(e.X, nil)
		w.mention(e.Y)
		return nil
	}
	left, right := w.mention(e.X), w.mention(e.Y)
	switch e.Op {
	case js.AddToken:
		return flow.Join(left, right)
	case js.AndToken, js.OrToken, js.NullishToken:
		return flow.Either(left, right)
	}
	return nil
}

// object returns what is spread into an object, since it then has the same members.
func (w *walker) object(e *js.ObjectExpr) *flow.Expr {
	spread := []*flow.Expr{nil}
	for _, property := range e.List {
		w.patternKey(property.Name, property.Value)
		if property.Name != nil {
			w.functionName = string(property.Name.Literal.Data)
		}
		if value := w.use(property.Value); property.Spread {
			spread = append(spread, value)
		}
		w.functionName = ""
	}
	return flow.Either(spread...)
}
