package mask

import "strings"

const (
	// minLine keeps the braces of a JSON key file from being masked everywhere.
	minLine = 8
	// maxHost is the longest name that a client might put in lower case.
	maxHost = 253
)

// forms has what a value becomes in a traceback or a repr, in JSON, in HTML and as a host's name.
func forms(value string) []string {
	texts := []string{value}
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= minLine {
			texts = append(texts, line)
		}
	}
	escaped := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`).Replace(value)
	texts = append(texts, escaped, strings.ReplaceAll(escaped, `'`, `\'`), strings.ReplaceAll(escaped, `"`, `\"`),
		strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(value))
	if len(value) <= maxHost {
		texts = append(texts, strings.ToLower(value))
	}
	return texts
}
