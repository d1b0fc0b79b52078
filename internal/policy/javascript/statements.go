package javascript

import (
	"bytes"

	"github.com/tdewolff/parse/v2/js"

	"github.com/sandq-dev/sandq/internal/policy/flow"
)

func (w *walker) statements(list []js.IStmt) {
	for _, s := range list {
		w.statement(s)
	}
}

func (w *walker) statement(s js.IStmt) {
	switch s := s.(type) {
	case *js.BlockStmt:
		if s != nil {
			w.statements(s.List)
		}
	case *js.ExprStmt:
		w.mention(s.Value)
	case js.IExpr: // A declaration.
		w.lower(s)
	case *js.IfStmt:
		w.mention(s.Cond)
		w.statement(s.Body)
		w.statement(s.Else)
	case *js.WhileStmt:
		w.loop("while", s.Cond, func() { w.use(s.Cond); w.statement(s.Body) })
	case *js.DoWhileStmt:
		w.loop("do", s.Cond, func() { w.statement(s.Body); w.use(s.Cond) })
	case *js.ForStmt:
		w.loop("for", s.Cond, func() { w.use(s.Init); w.use(s.Cond); w.use(s.Post); w.statement(s.Body) })
	case *js.ForInStmt:
		w.each(s.Init, s.Value, s.Body)
	case *js.ForOfStmt:
		w.each(s.Init, s.Value, s.Body)
	case *js.SwitchStmt:
		w.use(s.Init)
		w.loops.Loop(0, nil)
		for _, clause := range s.List {
			w.use(clause.Cond)
			w.statements(clause.List)
		}
		w.loops.End()
	case *js.LabelledStmt:
		w.pass(s.Label)
		w.loops.Label(string(s.Label))
		w.statement(s.Value)
		w.loops.End()
	case *js.BranchStmt:
		if w.pass(s.Label); s.Label != nil {
			w.loops.Jump(string(s.Label), s.Type == js.ContinueToken)
		} else if s.Type == js.BreakToken {
			w.loops.Break(1)
		}
	case *js.ReturnStmt:
		w.loops.Return()
		w.use(s.Value)
	case *js.ThrowStmt:
		w.loops.Throw()
		w.use(s.Value)
	case *js.TryStmt:
		w.try(s)
	case *js.WithStmt:
		// Any name in its body may be one of the object's.
		w.Use(flow.Member(w.use(s.Cond), nil), w.here)
		w.statement(s.Body)
	case *js.ImportStmt:
		w.importStatement(s)
	case *js.ExportStmt:
		w.exportStatement(s)
	case *js.DirectivePrologueStmt:
		w.pass(s.Value)
	case nil, *js.EmptyStmt, *js.DebuggerStmt, *js.Comment:
	default:
		w.Report.Fail(0, "has a statement that the analysis does not know")
	}
}

func (w *walker) loop(keyword string, condition js.IExpr, walk func()) {
	var endless func() bool
	if value, known := truth(condition); value && known {
		endless = func() bool { return true }
	}
	w.pass([]byte(keyword))
	w.loops.Loop(w.here, endless)
	walk()
	w.loops.End()
}

// truth returns the value of a constant condition.
func truth(e js.IExpr) (value, known bool) {
	switch e := e.(type) {
	case nil:
		return true, true
	case *js.GroupExpr:
		return truth(e.X)
	case *js.UnaryExpr:
		value, known = truth(e.X)
		return !value, known && e.Op == js.NotToken
	case *js.LiteralExpr:
		if e.TokenType == js.StringToken {
			return len(e.Data) > len(`""`), true
		} else if js.IsNumeric(e.TokenType) {
			return bytes.ContainsAny(e.Data, "123456789"), true
		}
		return e.TokenType == js.TrueToken, e.TokenType != js.ThisToken
	}
	return false, false
}

func (w *walker) each(target, items js.IExpr, body *js.BlockStmt) {
	item := &flow.Var{}
	if declaration, ok := target.(*js.VarDecl); ok && len(declaration.List) == 1 {
		w.bind(declaration.List[0], flow.Read(item))
	} else {
		w.assign(target, flow.Read(item))
	}
	list := w.lower(items)
	w.Assign(item, flow.Element(w.Keep(list, w.here)))
	w.loops.Loop(0, nil)
	w.statement(body)
	w.loops.End()
}

func (w *walker) try(s *js.TryStmt) {
	guards := 0
	if s.Catch != nil {
		guards = 1
	}
	w.loops.Guarded += guards
	w.statement(s.Body)
	w.loops.Guarded -= guards
	w.bind(js.BindingElement{Binding: s.Binding}, nil)
	w.statement(s.Catch)
	w.statement(s.Finally)
}
