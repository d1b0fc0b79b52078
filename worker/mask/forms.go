package mask

import (
	"net/url"
	"strings"
)

const (
	// minPart is the least of a secret that is masked without the rest. It keeps the braces of a JSON
	// key file from being masked everywhere.
	minPart = 8
	// maxHost is the longest name that a client might put in lower case.
	maxHost = 253
	// maxInURL bounds the forms that are up to three times as long as their value.
	maxInURL = 2 << 10
)

// forms has what a value becomes in a traceback or a repr, in JSON, in HTML, in a URL and as a host's name.
func forms(value string) []string {
	texts := []string{value}
	for _, part := range parts(value) {
		if part = strings.TrimSpace(part); len(part) >= minPart {
			texts = append(texts, part)
		}
	}
	escaped := strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`, "\t", `\t`).Replace(value)
	texts = append(texts, escaped, strings.ReplaceAll(escaped, `'`, `\'`), strings.ReplaceAll(escaped, `"`, `\"`),
		strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(value))
	if len(value) <= maxInURL {
		inQuery := url.QueryEscape(value)
		inSegment := strings.ReplaceAll(inQuery, "+", "%20")
		texts = append(texts, inQuery, inSegment, strings.ReplaceAll(inSegment, "%2F", "/"))
	}
	if len(value) <= maxHost {
		texts = append(texts, strings.ToLower(value))
	}
	return texts
}

// parts are a value's lines, and what clients take out of a URL. Their errors quote a webhook's path
// without its host.
func parts(value string) []string {
	texts := strings.Split(value, "\n")
	if u, err := url.Parse(strings.TrimSpace(value)); err == nil && u.Host != "" {
		password, _ := u.User.Password()
		texts = append(texts, password, u.RequestURI())
	}
	return texts
}
