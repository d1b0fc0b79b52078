// Package render owns the showing of text that a caller or a job wrote, to a reader that it might
// otherwise deceive or command: a terminal, a person or a model.
package render

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const blankBraille = '\u2800'

// Hidden tells whether a reader would not see r as it is: it is a control, changes the direction of
// text, or has no shape. Newline and tab are among those. Spaces are not.
func Hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == unicode.MaxASCII
	}
	return !unicode.IsGraphic(r) || r == blankBraille || unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// Visible spells out hidden characters, and bytes that are not UTF-8, as \x1b or \u202e. It keeps
// newlines and tabs.
func Visible(text string) string { return spell(text, "\n\t") }

// VisibleLine is Visible, but keeps neither.
func VisibleLine(text string) string { return spell(text, "") }

func spell(text, keep string) string {
	var shown strings.Builder
	shown.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		shown.WriteString(spelling(r, text[:size], keep))
		text = text[size:]
	}
	return shown.String()
}

// spelling is how to show r, which was decoded from char.
func spelling(r rune, char, keep string) string {
	if invalid := r == utf8.RuneError && len(char) == 1; !invalid && (!Hidden(r) || strings.ContainsRune(keep, r)) {
		return char
	}
	return strings.Trim(strconv.QuoteToASCII(char), `"`)
}
