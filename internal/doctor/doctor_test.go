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
