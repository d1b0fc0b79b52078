// Package grading owns the two ways in which a program is judged: its output held against the one
// expected, and test code that has to run to its end. It starts nothing itself.
package grading

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Other characters that Unicode counts as space are part of an answer.
const whiteSpace = " \t\r\n\v\f"

// Compare tells where output first differs from what is expected, or nothing if it does not. It
// quotes neither, so that the answer can be shown to the program's author.
func Compare(got, want []byte, how sandqv1.Comparison, tolerance float64) (difference string) {
	switch how {
	case sandqv1.Comparison_EXACT:
		return firstDifference("line", lines(got, ""), lines(want, ""), bytes.Equal)
	case sandqv1.Comparison_TOKENS:
		return firstDifference("word", words(got), words(want), bytes.Equal)
	case sandqv1.Comparison_FLOATS:
		return firstDifference("word", words(got), words(want), func(a, b []byte) bool { return bytes.Equal(a, b) || near(a, b, tolerance) })
	default:
		return firstDifference("line", lines(got, whiteSpace), lines(want, whiteSpace), bytes.Equal)
	}
}

// A cutter gives the next piece of a text, until there is none.
type cutter func() (piece []byte, ok bool)

// lines drops the characters of trailing from the end of the text and of each line.
func lines(text []byte, trailing string) cutter {
	text = bytes.TrimRight(text, trailing)
	return func() ([]byte, bool) {
		line := text
		if end := bytes.IndexByte(text, '\n'); end >= 0 {
			line = text[:end+1]
		}
		text = text[len(line):]
		return bytes.TrimRight(line, trailing), len(line) > 0
	}
}

func words(text []byte) cutter {
	return func() ([]byte, bool) {
		text = bytes.TrimLeft(text, whiteSpace)
		word := text
		if end := bytes.IndexAny(text, whiteSpace); end >= 0 {
			word = text[:end]
		}
		text = text[len(word):]
		return word, len(word) > 0
	}
}

func firstDifference(unit string, got, want cutter, equal func(got, want []byte) bool) string {
	for n := 1; ; n++ {
		a, printed := got()
		b, expected := want()
		switch {
		case !printed && !expected:
			return ""
		case !printed:
			return fmt.Sprintf("the output ends before %s %d", unit, n)
		case !expected:
			return fmt.Sprintf("the output should have ended before %s %d", unit, n)
		case !equal(a, b):
			return fmt.Sprintf("%s %d is not as expected", unit, n)
		}
	}
}

// near holds two whole numbers to be equal or not: a count of millions is wrong if it is off by one.
func near(got, want []byte, tolerance float64) bool {
	a, okA := decimal(got)
	b, okB := decimal(want)
	if whole := !bytes.ContainsAny(got, ".eE") && !bytes.ContainsAny(want, ".eE"); whole || !okA || !okB {
		return okA && okB && a == b && math.Abs(b) < 1<<53
	}
	// The last factor keeps a difference of just the tolerance from failing by its rounding to binary.
	return math.Abs(a-b) <= tolerance*max(1, math.Abs(b))*(1+1e-9)
}

// decimal takes no NaN, infinity or hexadecimal.
func decimal(word []byte) (float64, bool) {
	n, err := strconv.ParseFloat(string(word), 64)
	return n, err == nil && len(bytes.TrimLeft(word, "0123456789+-.eE")) == 0
}
