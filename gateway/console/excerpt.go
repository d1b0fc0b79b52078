package console

import (
	"encoding/base64"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A room is what a page has left for parts. It keeps the page quick to make and to show, whatever the job.
type room struct {
	bytes, lines, pictureBytes int
	// deadline is for highlighting.
	deadline time.Time
}

// The most of one part that a page shows.
const excerptBytes, excerptLines = 96 << 10, 2000

func newRoom() *room {
	return &room{bytes: 3 * excerptBytes, lines: 3 * excerptLines, pictureBytes: 4 << 20, deadline: time.Now().Add(60 * time.Millisecond)}
}

// An excerpt is as much of a part as a page shows.
type excerpt struct {
	*part
	HTML    template.HTML
	Picture template.URL
	Binary  bool
	// Hidden counts the characters that are spelt out.
	Hidden int
	// From and To are its bounds in bytes, and First and Last its lines, of so many in all.
	From, To, First, Last, Lines int
}

// Whole tells whether nothing of the part is left out.
func (e *excerpt) Whole() bool { return e.Picture != "" || int64(e.To-e.From) == e.Size }

// More tells whether there is text after the excerpt.
func (e *excerpt) More() bool { return e.To < len(e.data) }

// preview shows a part as a picture, or from its start.
func (r *room) preview(p *part) *excerpt {
	start := []byte(p.data[:min(len(p.data), 512)])
	// What a job is given may be run as well as looked at, so only what it made is taken for a picture.
	if kind := http.DetectContentType(start); p.made && slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		if len(p.data) > r.pictureBytes {
			return &excerpt{part: p, Binary: true}
		}
		r.pictureBytes -= len(p.data)
		return &excerpt{part: p, Picture: template.URL("data:" + kind + ";base64," + base64.StdEncoding.EncodeToString([]byte(p.data)))} //nolint:gosec // No script runs in these.
	}
	// One NUL in a comment must not hide a program from its approver.
	if program := p.language != "" || strings.HasPrefix(p.data, "#!"); p.file && !program && slices.Contains(start, 0) {
		return &excerpt{part: p, Binary: true}
	}
	return r.excerpt(p, 0)
}

// excerpt shows a part as text, from an offset.
func (r *room) excerpt(p *part, from int) *excerpt {
	text := leadingLines(p.data[from:], min(r.bytes, excerptBytes), min(r.lines, excerptLines))
	e := &excerpt{part: p, From: from, To: from + len(text), First: 1 + strings.Count(p.data[:from], "\n"), Lines: lineCount(p.data)}
	e.Last = e.First + lineCount(text) - 1
	r.bytes, r.lines = r.bytes-len(text), r.lines-lineCount(text)
	m := &markup{}
	m.lines(highlight(p.language, strings.ReplaceAll(text, "\r\n", "\n"), r.deadline), p.Key, e.First, p.findings)
	e.HTML, e.Hidden = m.html(), m.hidden
	return e
}

func lineCount(text string) int {
	if text == "" {
		return 0
	}
	return 1 + strings.Count(text[:len(text)-1], "\n")
}

// leadingLines cuts between two lines, or else between two characters.
func leadingLines(text string, bytes, lines int) string {
	end := 0
	for line := range strings.Lines(text) {
		if lines == 0 {
			break
		}
		if end+len(line) > bytes {
			// A short line is left whole for the next page. A long one has to begin somewhere.
			if len(line) > excerptBytes/2 {
				end = max(end, characterStart(text, bytes))
			}
			break
		}
		end, lines = end+len(line), lines-1
	}
	return text[:end]
}

// characterStart moves an offset that is within text back to the start of its character.
func characterStart(text string, at int) int {
	for start := at; start >= 0 && start > at-utf8.UTFMax; start-- {
		if utf8.RuneStart(text[start]) {
			return start
		}
	}
	return at
}

// lineOffset is where a line begins, or the last one if there are fewer.
func lineOffset(text string, number int) (offset int) {
	for line := range strings.Lines(text) {
		if number--; number <= 0 || offset+len(line) == len(text) {
			break
		}
		offset += len(line)
	}
	return offset
}

// endOffset is where the excerpt begins that reaches the end of text.
func endOffset(text string) int {
	from := 0
	if len(text) > excerptBytes {
		from = characterStart(text, len(text)-excerptBytes+utf8.UTFMax)
	}
	return from + lineOffset(text[from:], lineCount(text[from:])-excerptLines+1)
}
