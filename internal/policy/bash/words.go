package bash

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A word is an argument without its quotes. In one that is not known, text has an expansion in
// place of each part that is not, so that it can still be parsed as a script.
type word struct {
	text  string
	known bool
}

const (
	expansion = "${1}"
	// A constant can be made of others, which doubles its length at each step.
	maxExpanded = 16 << 10
	maxNesting  = 4
)

func (n names) words(list []*syntax.Word) []word {
	var words []word
	for _, source := range list {
		w := n.word(source.Parts, false, 0)
		if _, unquoted := source.Parts[0].(*syntax.ParamExp); unquoted && w.known && len(source.Parts) == 1 {
			for field := range strings.FieldsSeq(w.text) {
				words = append(words, word{field, !isPattern(field)})
			}
		} else {
			words = append(words, w)
		}
	}
	return words
}

func (n names) word(parts []syntax.WordPart, quoted bool, nesting int) word {
	var text, bare strings.Builder
	known := true
	for _, part := range parts {
		piece := word{expansion, false}
		switch part := part.(type) {
		case *syntax.Lit:
			if piece = (word{unescape(part.Value, quoted), true}); !quoted {
				bare.WriteString(part.Value)
			}
		case *syntax.SglQuoted:
			if piece = (word{part.Value, true}); part.Dollar {
				piece = decode(part.Value)
			}
		case *syntax.DblQuoted:
			piece = n.word(part.Parts, true, nesting)
		case *syntax.ParamExp:
			if a := n.constant(part); a != nil && nesting < maxNesting && text.Len() < maxExpanded {
				piece = n.word(a.Value.Parts, false, nesting+1)
				// It is split into words, which only a word that is nothing else can show.
				piece.known = piece.known && (quoted || len(parts) == 1 || !strings.ContainsAny(piece.text, " \t\n*?["))
			}
		}
		text.WriteString(piece.text)
		known = known && piece.known
	}
	return word{text.String(), known && !isPattern(bare.String())}
}

// constant returns the assignment whose value a plain $NAME has.
func (n names) constant(p *syntax.ParamExp) *syntax.Assign {
	if p.Param == nil {
		return nil
	}
	a := n.constants[p.Param.Value]
	if a == nil || !p.Pos().After(a.End()) || int(p.End().Offset()-p.Pos().Offset()) > len(p.Param.Value)+len("${}") {
		return nil
	}
	return a
}

// isPattern reports whether unquoted text may expand to other words.
func isPattern(text string) bool {
	return strings.ContainsAny(text, "*?") || strings.Contains(text, "[") && strings.Contains(text, "]") ||
		strings.Contains(text, "{") && (strings.Contains(text, ",") || strings.Contains(text, ".."))
}

func unescape(text string, quoted bool) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, `\`)
		if !found || rest == "" {
			return out.String() + text
		}
		out.WriteString(before)
		if quoted && !strings.ContainsAny(rest[:1], "$`\"\\\n") {
			out.WriteByte('\\')
		}
		if rest[0] != '\n' {
			out.WriteByte(rest[0])
		}
		text = rest[1:]
	}
}

// decode reads the inside of $'...', as far as its escapes are also Go's.
func decode(text string) word {
	var out strings.Builder
	for text != "" {
		c, _, rest, err := strconv.UnquoteChar(text, '\'')
		if err != nil || c == 0 {
			return word{out.String() + expansion, false}
		}
		out.WriteRune(c)
		text = rest
	}
	return word{out.String(), true}
}

// An input is what a statement redirects to standard input: a text, or the file so named.
type input struct {
	word
	file bool
}

func (n names) input(redirects []*syntax.Redirect) (in *input) {
	for _, r := range redirects {
		switch {
		case r.N != nil && r.N.Value != "0":
		case r.Op == syntax.RdrIn, r.Op == syntax.WordHdoc:
			in = &input{n.word(r.Word.Parts, false, 0), r.Op == syntax.RdrIn}
		case r.Op == syntax.DplIn, r.Op == syntax.RdrInOut:
			in = nil
		case r.Op == syntax.Hdoc, r.Op == syntax.DashHdoc:
			in = &input{word: n.hereDocument(r)}
		}
	}
	return in
}

func (n names) hereDocument(r *syntax.Redirect) word {
	if r.Hdoc == nil {
		return word{known: true}
	}
	document := word{r.Hdoc.Lit(), true}
	if delimiter := r.Word.Lit(); delimiter != "" && !strings.Contains(delimiter, `\`) {
		// Unlike in double quotes, a backslash before a quote stays.
		parts := make([]syntax.WordPart, len(r.Hdoc.Parts))
		for i, part := range r.Hdoc.Parts {
			parts[i] = part
			if literal, ok := part.(*syntax.Lit); ok {
				parts[i] = &syntax.Lit{Value: strings.NewReplacer(`\\`, `\\`, `\"`, `\\"`).Replace(literal.Value)}
			}
		}
		document = n.word(parts, true, 0)
	}
	if r.Op == syntax.DashHdoc {
		lines := strings.Split(document.text, "\n")
		for i := range lines {
			lines[i] = strings.TrimLeft(lines[i], "\t")
		}
		document.text = strings.Join(lines, "\n")
	}
	return document
}
