package cli

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

func parseAuditFilter(args ...string) (*sandqv1.AuditFilter, error) {
	cmd := &cobra.Command{}
	filter := auditFilterFlags(cmd)
	return filter, cmd.ParseFlags(args)
}

func TestAPeriodIncludesItsLastDayAndIsNeverGuessed(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"2024-02-28":             "from 2024-02-28T00:00:00Z up to but not including 2024-02-29T00:00:00Z",
		"2024-12":                "from 2024-12-01T00:00:00Z up to but not including 2025-01-01T00:00:00Z",
		"2024-02-28T00:30+01:00": "from 2024-02-27T23:30:00Z up to but not including 2024-02-27T23:30:00Z",
	} {
		f, err := parseAuditFilter("--since", text, "--until", text)
		require.NoError(t, err)
		require.Equal(t, want, periodText(f))
	}
	f, err := parseAuditFilter("--since", "7d")
	require.NoError(t, err)
	require.WithinDuration(t, time.Now().Add(-7*24*time.Hour), f.StartTime.AsTime(), time.Hour)

	for text, want := range map[string]string{
		"03/04/2026": "ambiguous", "03-04-26": "ambiguous", "3.4.": "calendar", "2026-03-04 10:00": "2026-03-04T10:00Z",
		"2026-02-30": "calendar", "2026": "calendar", "-7d": "calendar", "": "calendar",
	} {
		_, err := parseAuditFilter("--since=" + text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestAnEmptyValueDoesNotSwitchAFilterOff(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"execution", "principal", "end-user", "label", "language", "state", "code-sha256", "code-contains"} {
		_, err := parseAuditFilter("--" + flag + "=")
		require.Error(t, err, flag)
	}
}

func TestASecondValueDoesNotReplaceTheFirst(t *testing.T) {
	t.Parallel()
	_, err := parseAuditFilter("--principal=ann", "--principal=bob")
	require.ErrorContains(t, err, "one value")
}

func TestPartOfAnIDIsNotSearchedFor(t *testing.T) {
	t.Parallel()
	_, err := parseAuditFilter("--execution=01a2d63d")
	require.ErrorContains(t, err, "not an id")
}

func TestAFileNamedAsASpreadsheetIsOne(t *testing.T) {
	t.Parallel()
	for o, want := range map[exportOptions]string{{out: "March.CSV"}: "csv", {out: "march"}: "bundle", {out: "a.csv", format: "JSONL"}: "jsonl"} {
		require.Equal(t, want, o.chosenFormat())
	}
}

func TestAListingSaysWhoWasGivenAccess(t *testing.T) {
	t.Parallel()
	by := audit.Actor{Principal: "admin"}
	for want, event := range map[string]audit.Event{
		"bob":                       audit.KeyCreated{By: by, Principal: "bob"},
		"bob ADMIN,AUDITOR":         audit.PrincipalCreated{By: by, Principal: "bob", Roles: []string{"ADMIN", "AUDITOR"}},
		"CreateKey role (12 calls)": audit.CallsRefused{By: by, Method: "CreateKey", Reason: "role", Count: 12},
	} {
		line, err := audit.Entry{Event: event}.Marshal()
		require.NoError(t, err)
		require.Equal(t, want, about(&sandqv1.AuditEntry{Body: string(line)}))
	}
}

func TestStoredTextCanNeitherDriveTheTerminalNorPassForTheStory(t *testing.T) {
	t.Parallel()
	const hostile = "\x1b[2J\u009b\u202e\rx\nIt was cancelled."
	line, err := audit.Entry{Event: audit.Lost{Worker: hostile, Cause: hostile}}.Marshal()
	require.NoError(t, err)
	text := &sandqv1.AuditContent{Text: hostile}
	var out strings.Builder
	require.NoError(t, (&storyPrinter{bufio.NewWriter(&out)}).story(hostile, []*sandqv1.AuditStep{
		{Entry: &sandqv1.AuditEntry{Type: hostile, Body: hostile}},
		{Entry: &sandqv1.AuditEntry{Type: audit.Lost{}.Type(), Body: string(line)}, Values: []*sandqv1.AuditValue{
			{Name: "code", Content: text},
			{Name: "stdout", Content: &sandqv1.AuditContent{Data: []byte("\x9b" + hostile)}},
			{Name: "end_user", Content: text},
			{Name: "labels", Items: []string{hostile, hostile}},
			{Name: hostile, Items: []string{hostile}},
			{Name: "input_files", Files: []*sandqv1.AuditFile{{Path: hostile, Content: text}}},
		}},
	}))
	require.Equal(t, render.Visible(out.String()), out.String())
	require.NotContains(t, out.String(), "\nIt was cancelled.")
	require.Equal(t, 3, strings.Count(out.String(), "\n    | It was cancelled.\n"))
}
