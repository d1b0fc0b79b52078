package render

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// margin starts every line of untrusted text. All that could start a line without it is hidden,
	// and so spelt out, which leaves the text no way to end its quotation or to speak outside it.
	margin = "| "
	// gapRoom is enough for the line that stands for what is cut, and the margins around it.
	gapRoom = 48
)

// A section is untrusted text under a heading of ours.
type section struct {
	heading, text string
}

// quoteAll gives the sections within room bytes. Short ones stay whole, and the others share alike
// what that leaves.
func quoteAll(sections []section, room int) string {
	needs := make([]int, len(sections))
	for _, s := range sections {
		room -= len(s.heading) + len(":\n")
	}
	for i, s := range sections {
		// Quoting never shortens, so no more need be looked at.
		needs[i] = len(quote(s.text[:min(len(s.text), room+1)]))
	}
	share := room
	for i, need := range slices.Sorted(slices.Values(needs)) {
		if left := len(needs) - i; need*left > room {
			share = room / left
			break
		}
		room -= need
	}
	var all strings.Builder
	for i, s := range sections {
		all.WriteString(s.heading + ":\n")
		if needs[i] <= share {
			all.WriteString(quote(s.text))
		} else {
			all.WriteString(quoteEnds(s.text, share))
		}
	}
	return all.String()
}

func quote(text string) string {
	return margin + strings.ReplaceAll(Visible(strings.TrimSuffix(text, "\n")), "\n", "\n"+margin) + "\n"
}

// quoteEnds quotes as much of the start and the end of text as fits.
func quoteEnds(text string, room int) string {
	half := (room - gapRoom) / 2
	head, tail := 0, len(text)
	for left := half; head < tail; {
		r, size := utf8.DecodeRuneInString(text[head:])
		if left -= cost(r, text[head:head+size]); left < 0 {
			break
		}
		head += size
	}
	for left := half; head < tail; {
		r, size := utf8.DecodeLastRuneInString(text[:tail])
		if left -= cost(r, text[tail-size:tail]); left < 0 {
			break
		}
		tail -= size
	}
	// Half a line can read as a whole one: 12 of 1234.
	if i := strings.LastIndexByte(text[:head], '\n'); i >= head/2 {
		head = i + 1
	}
	if i := strings.IndexByte(text[tail:], '\n'); i >= 0 && i < (len(text)-tail)/2 {
		tail += i + 1
	}
	return quote(text[:head]) + fmt.Sprintf("[%d bytes left out]\n", tail-head) + quote(text[tail:])
}

func cost(r rune, char string) int {
	if r == '\n' {
		return 1 + len(margin)
	}
	return len(spelling(r, char, "\t"))
}
