package flow

import (
	"strconv"
	"strings"
)

// Escaped is a string whose backslashes are still to be read. An escape on which the languages
// differ becomes a part that is not known.
func Escaped(literal string) *Expr {
	if !strings.Contains(literal, `\`) {
		return Text(literal)
	}
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(literal, `\`)
		out.WriteString(before)
		if !found || rest == "" {
			return Text(out.String())
		}
		c, _, tail, err := strconv.UnquoteChar(literal[len(before):], 0)
		switch literal = rest[1:]; {
		case err == nil:
			out.WriteRune(c)
			literal = tail
		case rest[0] == '\n':
		case rest[0] == '\'', rest[0] == '"':
			out.WriteByte(rest[0])
		case strings.IndexByte("01234567Nu", rest[0]) >= 0:
			out.WriteString(hole)
		default:
			out.WriteString(`\` + rest[:1])
		}
	}
}

// Template is a string that is to be filled in at each of some marks.
func Template(template *Expr, marks string) *Expr {
	if template == nil || template.value.kind != text {
		return nil
	}
	words := strings.Split(template.value.text, " ")
	for i, word := range words {
		if at := strings.IndexAny(word, marks); at >= 0 {
			// The rest of the word is not known, but for what closes it.
			words[i] = word[:at] + hole + word[len(strings.TrimRight(word, `'";`)):]
		}
	}
	return Text(strings.Join(words, " "))
}
