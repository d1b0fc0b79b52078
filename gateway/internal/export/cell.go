package export

import (
	"bytes"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/uuid"
)

// Excel's limit is 32,767 units of UTF-16, and the rest of a longer cell spills into the next row.
// This leaves room to say that a text was cut.
const maxCellUnits = 32_000

// With the wide forms, which Excel takes for the same in East Asian locales.
const formulaSigns = "=+-@＝＋－＠"

// What begins with a letter and is still read as a truth value or a date.
var convertible = regexp.MustCompile(`(?i)^(true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d[\d\W]*)\s*$`)

func textCell(text string) string { return cell(text, int64(len(text))) }

func valueCell(v Value) string {
	if v.Gone {
		return "[erased or expired]"
	}
	return cell(string(v.start()), v.Size)
}

func jsonCell(value object) string {
	var out bytes.Buffer
	if len(value) == 0 || appendJSON(&out, value) != nil { // Strings and numbers always encode.
		return ""
	}
	return textCell(strings.TrimSuffix(out.String(), "\n"))
}

// addressCell spares an address the apostrophe, once it is known to be one.
func addressCell(text string) string {
	if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
		return text
	}
	return textCell(text)
}

func idCell(text string) string {
	if id, err := uuid.Parse(text); err == nil {
		return id.String()
	}
	return textCell(text)
}

// cell makes the start of a text of some size into what a spreadsheet shows as text, and as one cell.
func cell(text string, size int64) string {
	var out strings.Builder
	units := 0
	put := func(r rune) {
		out.WriteRune(r)
		units += utf16.RuneLen(r)
	}
	if first, _ := utf8.DecodeRuneInString(text); text != "" && first != '{' && (!unicode.IsLetter(first) || convertible.MatchString(text)) {
		put('\'')
	}
	// Where Excel expects semicolons between cells it misses the quotes around this one, and a new cell
	// begins after each semicolon and line break within it.
	exposed := false
	for i, r := range text {
		if units >= maxCellUnits {
			text = text[:i]
			break
		}
		if r == '\r' && strings.HasPrefix(text[i+1:], "\n") {
			continue
		}
		if exposed && strings.ContainsRune(formulaSigns, r) {
			put('\'')
		}
		put(visible(r))
		exposed = r == ';' || r == '\n' || exposed && r == '"'
	}
	if int64(len(text)) < size {
		fmt.Fprintf(&out, "\n[cut here: the whole is %d bytes]", size)
	}
	return out.String()
}

// visible replaces the control characters, which end or garble a cell.
func visible(r rune) rune {
	switch {
	case r == '\n' || r == '\t' || !unicode.IsControl(r):
		return r
	case r < ' ':
		return '␀' + r
	}
	return utf8.RuneError
}
