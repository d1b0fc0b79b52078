//go:build linux

package doctor

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/worker"
)

// Machines that lack something are staged in test/guest.
func TestMachineThatRunsTheTestsLacksNothing(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	require.NoError(t, Examine(t.Context(), worker.Share{}, &out, slog.Default()), out.String())
	for line := range strings.Lines(out.String()) {
		assert.Regexp(t, `^ok +\w+ +\S`, line)
	}
	for _, name := range language.Names() {
		assert.Regexp(t, `(?m)^ok +`+name+` `, out.String())
	}
	assert.Regexp(t, `(?m)^ok +pandas .* data\nok +matplotlib .* plot$`, out.String())
}

func TestFolderThatStopsAWorkerFailsTheExamination(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	share := worker.Share{DiskDir: "/dev/null/disk", CacheDir: "/dev/null/cache", Runtimes: "/dev/null/runtimes"}
	require.ErrorIs(t, Examine(t.Context(), share, &out, slog.Default()), ErrUnfit)
	assert.Regexp(t, `(?m)^FAIL +disk +--worker-disk-dir .*\nFAIL +cache +--worker-cache-dir `, out.String())
}
