package console

import (
	"encoding/json"
	"html"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

var oddText = rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{
	"<script>", "</div>", "&amp;", `"`, "'", `"""`, "`", `\`, "#", "//", "/*", "*/", "\n", "\r", "\r\n", "\t", " ", "if", "f(", "1.5", "é", "😀", "\u202e", "\x00", "\xff",
})), func(pieces []string) string { return strings.Join(pieces, "") })

func TestShownCodeIsExactlyTheCodeAndOnlyText(t *testing.T) {
	t.Parallel()
	ours := regexp.MustCompile(`<div class="line" data-n="\d+">|<span class="\w">|</span>|</?mark>`)
	rapid.Check(t, func(t *rapid.T) {
		p := &part{data: oddText.Draw(t, "code") + "\n", language: rapid.SampledFrom(slices.Sorted(maps.Keys(lexers()))).Draw(t, "language")}
		space := newRoom()
		space.deadline = time.Now().Add(time.Hour)
		text := strings.ReplaceAll(ours.ReplaceAllString(string(space.excerpt(p, 0).HTML), ""), "</div>", "\n")
		require.NotContains(t, text, "<")
		require.Equal(t, render.Visible(strings.ReplaceAll(p.data, "\r\n", "\n")), html.UnescapeString(text))
	})
}

func TestCodeThatRunsIsNotColouredAsAComment(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ language, code, comments string }{
		{"python", "x = '#' # one\rrun()", "# one"},
		{"python", `"""#"" #""" # one`, "# one"},
		{"javascript", "/* one */ run('//') // two\u2028run()", "/* one */// two"},
		{"bash", `echo $# a#b \# '#' # one`, "# one"},
	} {
		var comments strings.Builder
		for class, piece := range highlight(c.language, c.code, time.Now().Add(time.Hour)) {
			if class == "c" {
				comments.WriteString(piece)
			}
		}
		require.Equal(t, c.comments, comments.String(), c.code)
	}
	require.Equal(t, map[string]string{"": "if x"}, maps.Collect(highlight("python", "if x", time.Now())), "past the deadline")
}

func TestAnApproverSeesEveryProgramWithItsFindings(t *testing.T) {
	t.Parallel()
	e := &sandqv1.Execution{Language: "python", Findings: []*sandqv1.Finding{{File: "solution.py", Line: 1}}}
	var shown []string
	for _, p := range givenParts(e, &sandqv1.Job{Code: "1", Files: []*sandqv1.InputFile{
		{Path: "a.js", Data: []byte("//\x00")}, {Path: "run", Data: []byte("#!/bin/sh\n#\x00")}, {Path: "a.bin", Data: []byte("\x00")},
	}}) {
		if view := newRoom().preview(p); view.Whole() {
			shown = append(shown, view.Title)
			require.Equal(t, p.Key == "code", strings.Contains(string(view.HTML), "line found"))
		}
	}
	require.Equal(t, []string{"solution.py", "a.js", "run"}, shown)
}

func TestReadingOnReachesEveryByte(t *testing.T) {
	t.Parallel()
	for _, data := range []string{strings.Repeat("\n", 4001), "a\n" + strings.Repeat("€", excerptBytes), strings.Repeat("\x80", excerptBytes+1)} {
		p := &part{data: data}
		for from := 0; from < len(data); {
			e := newRoom().excerpt(p, from)
			require.Greater(t, e.To, from)
			require.Equal(t, data[0] == 0x80, e.Hidden > 0, "a cut within a character")
			from = e.To
		}
		require.False(t, newRoom().excerpt(p, endOffset(data)).More())
	}
}

func TestLiveOutputIsTheSameHoweverItIsCut(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		output := oddText.Draw(t, "output") + "\n"
		var events, shown strings.Builder
		f := &follower{w: &events, at: &sandqv1.OutputOffset{}, held: map[sandqv1.Stream]string{}}
		for data := range slices.Chunk([]byte(output), rapid.IntRange(1, 5).Draw(t, "size")) {
			f.send(&sandqv1.OutputPiece{Stream: sandqv1.Stream_STDOUT, Data: data, End: &sandqv1.OutputOffset{Attempt: 1}})
		}
		for line := range strings.Lines(events.String()) {
			if data, found := strings.CutPrefix(line, "data: "); found {
				var piece struct{ Text string }
				require.NoError(t, json.Unmarshal([]byte(data), &piece))
				shown.WriteString(piece.Text)
			}
		}
		require.Equal(t, render.Visible(strings.ReplaceAll(output, "\r\n", "\n")), shown.String())
	})
}

func TestSettingsHaveAllThatIsNotAPart(t *testing.T) {
	t.Parallel()
	require.Equal(t, []setting{
		{"Volumes", []string{"v (writable)"}, true},
		{"Arguments", []string{"", "a b"}, false},
		{"Compile", []string{`{"flags":["-O3"]}`}, false},
		{"Grading comparison", []string{"EXACT"}, false},
		{"Grading checker runtime", []string{"bash"}, false},
	}, settings(&sandqv1.Job{
		Code: "1", Args: []string{"", "a b"}, Volumes: []*sandqv1.VolumeMount{{Name: "v"}}, Compile: &sandqv1.CompileOptions{Flags: []string{"-O3"}},
		Grading: &sandqv1.Grading{Comparison: sandqv1.Comparison_EXACT, Cases: []*sandqv1.Case{{}}, Checker: &sandqv1.Checker{Runtime: "bash", Code: "true"}},
	}))
}
