// Package check owns the rules for what a caller may send, and the words in which it is refused.
// It does no I/O.
package check

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A FieldError is a mistake in a request.
type FieldError struct {
	// Field is named as in JSON, such as "files[2].path".
	Field string
	// Problem says what is wrong and what to do.
	Problem string
	// PastCeiling says that the field would be in order for a tenant with a higher ceiling.
	PastCeiling bool
	// Unoffered says that it would be in order if some worker offered the runtime.
	Unoffered bool
}

func (f *FieldError) Error() string { return f.Field + ": " + f.Problem }

// Faultf makes a FieldError.
func Faultf(field, format string, args ...any) error {
	return &FieldError{Field: field, Problem: fmt.Sprintf(format, args...)}
}

// Quote makes a caller's text short and inert enough to repeat in a message.
func Quote(text string) string {
	const most = 60
	if len(text) > most {
		return strconv.Quote(strings.ToValidUTF8(text[:most], "")) + "..."
	}
	return strconv.Quote(text)
}

// Text checks a string that Postgres or the kernel will hold, neither of which can hold a NUL.
func Text(field, text string, maxBytes int) error {
	switch {
	case len(text) > maxBytes:
		return Faultf(field, "is %d bytes long; shorten it to %d or fewer", len(text), maxBytes)
	case strings.IndexByte(text, 0) >= 0:
		return Faultf(field, "holds a NUL character; remove it")
	case !utf8.ValidString(text):
		return Faultf(field, "is not UTF-8; send it as UTF-8")
	}
	return nil
}

var (
	tenantName    = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)
	principalName = regexp.MustCompile(`^[a-z0-9][a-z0-9._@-]{0,127}$`)
)

// TenantName checks the name of a tenant.
func TenantName(field, name string) error {
	if !tenantName.MatchString(name) {
		return Faultf(field, `%s is not a name; use up to 64 lower-case letters, digits, ".", "_" and "-", starting with a letter or digit`, Quote(name))
	}
	return nil
}

// PrincipalName checks the name of a principal.
func PrincipalName(field, name string) error {
	if !principalName.MatchString(name) {
		return Faultf(field, `%s is not a name; use up to 128 lower-case letters, digits, ".", "_", "-" and "@", starting with a letter or digit`, Quote(name))
	}
	return nil
}
