package cli

import (
	"io"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

func executionFullOf(text string) *sandqv1.Execution {
	return &sandqv1.Execution{
		Labels: map[string]string{text: text}, EndUser: text, Principal: text, Worker: text, Attempt: 1,
		CreateTime: timestamppb.Now(), FinishTime: timestamppb.Now(), Limits: &sandqv1.Limits{WallSeconds: 30},
		Result: &sandqv1.Result{Stdout: text, StderrBytes: []byte(text + "\x9b"), Message: text, Files: []*sandqv1.OutputFile{{Path: text}}},
	}
}

func TestStoredTextCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	obeyed := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' && r != 0x7f }
	rapid.Check(t, func(t *rapid.T) {
		execution := executionFullOf(rapid.StringOf(rapid.RuneFrom([]rune("a\"\\\x1b\r\n\t\a\u009b\u00a0é\u202e\ufffd"))).Draw(t, "text"))
		var listed, asJSON, value strings.Builder
		require.NoError(t, (&session{stdout: &value}).printValue(execution.Labels))
		require.NoError(t, executionTable.print(&session{stdout: &listed}, execution))
		require.NoError(t, executionTable.print(&session{stdout: &asJSON, json: true}, execution))
		for _, shown := range []string{listed.String(), asJSON.String(), value.String(), details(execution)} {
			require.True(t, utf8.ValidString(shown))
			require.False(t, strings.ContainsFunc(shown, obeyed), "%q", shown)
		}
		require.Equal(t, 2, strings.Count(listed.String(), "\n"), "a header and one row")
		require.NotContains(t, listed.String(), "\u202e")

		var parsed sandqv1.Execution
		require.NoError(t, protojson.Unmarshal([]byte(asJSON.String()), &parsed))
		require.True(t, proto.Equal(execution, &parsed))
	})
}

func TestOrdinaryTextIsShownAsItIs(t *testing.T) {
	t.Parallel()
	require.Equal(t, `naïve 日本 "C:\x" \x1b[2J`, render.VisibleLine("naïve 日本 \"C:\\x\" \x1b[2J"))
}

func BenchmarkPrintJSON(b *testing.B) {
	w, execution := newJSONWriter(io.Discard), executionFullOf("some text")
	for b.Loop() {
		require.NoError(b, w.print(execution))
	}
}

func TestAnExportToATerminalEndsItsLinesPlainlyAndLetsNoneBeOverwritten(t *testing.T) {
	t.Parallel()
	var shown strings.Builder
	_, err := inertWriter{&shown}.Write([]byte("a,b\r\nhidden\rshown\r\n"))
	require.NoError(t, err)
	require.Equal(t, "a,b\nhidden\\rshown\n", shown.String())
}
