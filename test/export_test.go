//go:build linux

package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestAFollowerThatIsKilledWritesEachEntryOnce(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	u.write("feed", "")
	args := []string{"audit", "export", "--format", "jsonl", "--since", "7d", "--out", "feed"}
	followUntil := func(code string) *process {
		follower := u.start("", append(args, "--follow")...)
		u.run(python(code))
		follower.until(t, "the job was exported", func() bool { return strings.Contains(u.read("feed"), code) })
		return follower
	}
	first := followUntil("'first'")
	require.Contains(t, u.try("", append(args, "--follow")...).stderr, "another export")
	require.Zero(t, first.signal(t, syscall.SIGTERM).status)

	// A kill may come between lines and their cursor, and in the middle of a line.
	earlier := u.read("feed.cursor")
	followUntil("'second'").signal(t, syscall.SIGKILL)
	u.write("feed.cursor", earlier)
	u.write("feed", u.read("feed")+`{"v":1,"log":`)
	require.Zero(t, followUntil("'third'").signal(t, syscall.SIGINT).status)

	rotated := u.read("feed")
	u.write("feed", "")
	u.sandq(append(args, "--cursor", "feed.cursor")...)
	var next int64
	for line := range strings.Lines(rotated + u.read("feed")) {
		var entry struct{ Index int64 }
		require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
		require.Equal(t, next, entry.Index)
		next++
	}
	seal, err := u.API().GetAuditSeal(t.Context(), &sandqv1.GetAuditSealRequest{})
	require.NoError(t, err)
	require.Equal(t, seal.LogSize, next)
	require.Contains(t, u.try("", append(args, "--follow", "--language", "bash")...).stderr, "another format or filter")
}

func TestAFailedExportLeavesTheFileAsItWas(t *testing.T) {
	t.Parallel()
	admin := newTenant(t)
	u := admin.colleague("ann", sandqv1.Role_SUBMITTER)
	u.write("out", "before")
	for want, args := range map[string][]string{
		"AUDITOR":           {"--format", "csv"},
		"ask an admin":      {},
		`"xml" is unknown`:  {"--format", "xml"},
		"--format jsonl":    {"--follow"},
		"would be repeated": {"--format", "ocsf", "--follow"},
	} {
		ended := u.try("", append([]string{"audit", "export", "--out", "out"}, args...)...)
		require.Equal(t, 1, ended.status)
		require.Contains(t, ended.stderr, want)
		require.Equal(t, "before", u.read("out"))
	}
	partial, err := filepath.Glob(filepath.Join(u.home, "*.partial"))
	require.NoError(t, err)
	require.Empty(t, partial)

	admin.sandq("audit", "export", "--format", "CSV", "--out", "out")
	require.Contains(t, admin.read("out"), "end of export")
	info, err := os.Stat(filepath.Join(admin.home, "out"))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
}
