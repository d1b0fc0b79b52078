package python

import (
	"regexp"
	"strings"
	"sync"

	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// A declaration of the encoding, as PEP 263 defines it.
var declaration = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:[ \t\f]*(?:#.*)?\n)??[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)`)
})

// decode returns the text that Python would parse. A parser that took a lone carriage return for a
// character, or UTF-7 for UTF-8, would see a comment where Python sees code.
func decode(source string, report *facts.Report) string {
	source = strings.TrimPrefix(source, "\uFEFF")
	source = strings.ReplaceAll(strings.ReplaceAll(source, "\r\n", "\n"), "\r", "\n")
	if before, _, found := strings.Cut(source, "\x00"); found {
		report.Fail(1+strings.Count(before, "\n"), "holds a NUL character")
	}
	if !strings.Contains(source, "coding") {
		return source
	}
	declared := declaration().FindStringSubmatch(source)
	if declared == nil {
		return source
	}
	switch strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(declared[1])) {
	case "utf8", "utf8sig", "ascii", "usascii":
	case "latin1", "iso88591":
		letters := make([]rune, len(source))
		for i := range len(source) {
			letters[i] = rune(source[i])
		}
		return string(letters)
	default:
		report.Fail(strings.Count(declared[0], "\n")+1, "declares an encoding other than UTF-8, ASCII or Latin-1")
	}
	return source
}
