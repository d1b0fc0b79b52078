package console

import (
	"iter"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/alecthomas/chroma/v2"
)

// The lexers are chroma's engine with short rules of our own. Its package of ready ones reads hundreds
// of files when a process starts, and this binary starts for every cell.
//
// A pattern that has begun to match goes on to the end of its line or of the text, so that none backtracks.
const (
	// To some languages each of these ends a line, so what follows one must not look like a comment.
	restOfLine   = `[^\n\r\u2028\u2029]*`
	hashComment  = `#` + restOfLine
	slashComment = `//` + restOfLine + `|/\*(?s:.*?)(?:\*/|\z)`
	quoted       = `"(?>[^"\\\n\r]+|\\(?s:.))*"?|'(?>[^'\\\n\r]+|\\(?s:.))*'?`
	backquoted   = "|`[^`]*`?"

	cKeywords = "break case char const continue default do double else enum extern float for goto if inline int long return short signed " +
		"sizeof static struct switch typedef union unsigned void volatile while"
	scriptKeywords = "async await break case catch class const continue default delete do else export extends false finally for from function " +
		"if import in instanceof let new null of return static super switch this throw true try typeof undefined var void while yield"
)

var lexers = sync.OnceValue(func() map[string]chroma.Lexer {
	return map[string]chroma.Lexer{
		"python": newLexer(hashComment, `("""|''')(?>[^"'\\]+|\\(?s:.)|(?!\1)["'])*\1?|`+quoted,
			"False None True and as assert async await break class continue def del elif else except finally for from global if import in is "+
				"lambda nonlocal not or pass raise return try while with yield"),
		"bash": newLexer(`(?<![^ \t\n;])`+hashComment, `"(?>[^"\\]+|\\(?s:.))*"?|'[^']*'?`,
			"case do done elif else esac export fi for function if in local return select then until while"),
		"javascript": newLexer(slashComment, quoted+backquoted, scriptKeywords),
		"typescript": newLexer(slashComment, quoted+backquoted, scriptKeywords+" as enum implements interface keyof private public readonly type"),
		"c":          newLexer(slashComment, quoted, cKeywords),
		"cpp": newLexer(slashComment, quoted,
			cKeywords+" auto bool catch class constexpr delete false namespace new nullptr private public template this throw true try typename using virtual"),
		"go": newLexer(slashComment, quoted+backquoted,
			"break case chan const continue default defer else false for func go goto if import interface map nil package range return select struct switch true type var"),
		"java": newLexer(slashComment, quoted,
			"abstract boolean break byte case catch char class continue default do double else enum extends false final finally float for if implements import "+
				"instanceof int interface long new null package private protected public record return static super switch this throw throws true try var void while"),
		"rust": newLexer(slashComment, `"(?>[^"\\]+|\\(?s:.))*"?|'\\?.'`,
			"as async await break const continue crate dyn else enum extern false fn for if impl in let loop match mod move mut pub ref return self Self static "+
				"struct trait true type unsafe use where while"),
	}
})

func newLexer(comment, text, keywords string) chroma.Lexer {
	return chroma.MustNewLexer(&chroma.Config{}, func() chroma.Rules {
		return chroma.Rules{"root": {
			{Pattern: `[\s.,:;=()\[\]{}<>+*-]+|\\.`, Type: chroma.Text},
			{Pattern: chroma.Words(``, `\b`, strings.Fields(keywords)...), Type: chroma.Keyword},
			{Pattern: `\d[\w.]*`, Type: chroma.Number},
			{Pattern: `(?>\w+)(?=\()`, Type: chroma.NameFunction},
			{Pattern: `\w+`, Type: chroma.Text},
			{Pattern: comment, Type: chroma.Comment},
			{Pattern: text, Type: chroma.String},
		}}
	})
}

var classes = map[chroma.TokenType]string{chroma.Keyword: "k", chroma.Number: "n", chroma.NameFunction: "f", chroma.Comment: "c", chroma.String: "s"}

// highlight cuts text into pieces, each with its class or none. What is left at the deadline is plain.
func highlight(language, text string, deadline time.Time) iter.Seq2[string, string] {
	return func(yield func(class, piece string) bool) {
		rest := text
		if lexer := lexers()[language]; lexer != nil && utf8.ValidString(text) {
			next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, text)
			for err == nil && rest != "" && time.Now().Before(deadline) {
				t := next()
				// Whatever the lexer does, the pieces add up to the text.
				if t.Value == "" || !strings.HasPrefix(rest, t.Value) {
					break
				}
				if rest = rest[len(t.Value):]; !yield(classes[t.Type], t.Value) {
					return
				}
			}
		}
		yield("", rest)
	}
}
