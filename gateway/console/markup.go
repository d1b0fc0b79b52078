package console

import (
	"fmt"
	"html"
	"html/template"
	"iter"
	"strings"
	"unicode/utf8"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

// A markup is the only HTML that does not come from a template, which would take too long over a
// page of code. All text enters it through text.
type markup struct {
	strings.Builder
	// hidden counts the characters that were spelt out.
	hidden int
}

func (m *markup) html() template.HTML { return template.HTML(m.String()) } //nolint:gosec // See the type.

// inertHTML is for whatever a caller or a job wrote.
func inertHTML(text string) template.HTML {
	m := &markup{}
	m.WriteString("<bdi>")
	m.text(text)
	m.WriteString("</bdi>")
	return m.html()
}

// text escapes text, and spells out each run of hidden characters and of bytes that are not UTF-8.
func (m *markup) text(text string) {
	for text != "" {
		end, _ := leadingRun(text, false)
		m.WriteString(html.EscapeString(text[:end]))
		text = text[end:]
		if end, n := leadingRun(text, true); n > 0 {
			m.WriteString(`<mark>` + html.EscapeString(render.Visible(text[:end])) + `</mark>`)
			text, m.hidden = text[end:], m.hidden+n
		}
	}
}

// leadingRun measures the characters at the start of text that are hidden, or those that are not.
func leadingRun(text string, hidden bool) (bytes, characters int) {
	for bytes < len(text) {
		r, width := utf8.DecodeRuneInString(text[bytes:])
		if hidden != (r == utf8.RuneError && width == 1 || r != '\n' && r != '\t' && render.Hidden(r)) {
			break
		}
		bytes, characters = bytes+width, characters+1
	}
	return bytes, characters
}

// lines writes pieces of text, each with a class or none, as numbered lines with their findings beneath.
func (m *markup) lines(pieces iter.Seq2[string, string], anchor string, number int, findings []*sandqv1.Finding) {
	byLine := map[int][]*sandqv1.Finding{}
	for _, f := range findings {
		byLine[int(f.GetLine())] = append(byLine[int(f.GetLine())], f)
	}
	open := false
	endLine := func() {
		m.WriteString("</div>")
		for _, f := range byLine[number] {
			fmt.Fprintf(m, `<p class="finding %s"><b>%s</b> %s</p>`, strings.ToLower(f.GetAction().String()), inertHTML(f.GetRule()), inertHTML(f.GetReason()))
		}
		open, number = false, number+1
	}
	for class, piece := range pieces {
		for line := range strings.Lines(piece) {
			if !open && len(byLine[number]) > 0 {
				fmt.Fprintf(m, `<div class="line found" id="%s-%d" data-n="%[2]d">`, anchor, number)
			} else if !open {
				fmt.Fprintf(m, `<div class="line" data-n="%d">`, number)
			}
			open = true
			text, ended := strings.CutSuffix(line, "\n")
			if class == "" {
				m.text(text)
			} else {
				m.WriteString(`<span class="` + class + `">`)
				m.text(text)
				m.WriteString("</span>")
			}
			if ended {
				endLine()
			}
		}
	}
	if open {
		endLine()
	}
}
