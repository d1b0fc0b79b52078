package javascript

import (
	"strings"

	"github.com/tdewolff/parse/v2/js"

	"github.com/sandq-dev/sandq/internal/policy/flow"
)

// text reads the inside of a string. A backslash that begins no escape is dropped.
func text(literal []byte) *flow.Expr {
	var kept strings.Builder
	for i := 0; i < len(literal); i++ {
		if literal[i] == '\\' && i+1 < len(literal) {
			if i++; strings.IndexByte("bfnrtuvx01234567\\\n", literal[i]) >= 0 {
				kept.WriteByte('\\')
			}
		}
		kept.WriteByte(literal[i])
	}
	return flow.Escaped(kept.String())
}

func (w *walker) template(e *js.TemplateExpr) *flow.Expr {
	w.use(e.Tag)
	var parts []*flow.Expr
	for _, part := range e.List {
		w.pass(part.Value)
		parts = append(parts, text(part.Value[1:len(part.Value)-len("${")]), w.use(part.Expr))
	}
	w.pass(e.Tail)
	last := text(e.Tail[1 : len(e.Tail)-1])
	if e.Tag != nil {
		return nil
	} else if parts == nil {
		return last
	}
	return flow.Join(append(parts, last)...)
}
