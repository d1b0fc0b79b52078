//go:build linux

package worker

import (
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheUsualDiskFolderHasAStandIn(t *testing.T) {
	t.Parallel()
	log := slog.New(slog.DiscardHandler)
	folder, err := findDiskDir("", "/dev/null/usual", log)
	require.NoError(t, err)
	assert.Equal(t, os.TempDir(), folder)
	_, err = findDiskDir("/dev/null/given", t.TempDir(), log)
	assert.ErrorContains(t, err, "--worker-disk-dir")
}
