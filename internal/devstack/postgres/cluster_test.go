//go:build linux

package postgres_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/devstack/postgres"
)

func TestDataSurvivesARestartInAnAwkwardFolder(t *testing.T) {
	t.Parallel()
	private := filepath.Join(t.TempDir(), "it's, long "+strings.Repeat("x", 120))
	require.NoError(t, os.Mkdir(private, 0o700))
	dir := filepath.Join(private, "postgres")

	first, err := postgres.Start(t.Context(), dir)
	require.NoError(t, err)
	conn, err := pgx.Connect(t.Context(), first.URL())
	require.NoError(t, err)
	_, err = conn.Exec(t.Context(), "CREATE TABLE kept AS SELECT 42 AS n")
	require.NoError(t, err)

	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = postgres.Start(impatient, dir)
	require.ErrorContains(t, err, "in use", "a second server must not share the folder")

	require.NoError(t, first.Stop())
	require.Error(t, conn.Ping(t.Context()))

	second, err := postgres.Start(t.Context(), dir)
	require.NoError(t, err)
	defer func() { require.NoError(t, second.Stop()) }()
	conn, err = pgx.Connect(t.Context(), second.URL())
	require.NoError(t, err)
	var n int
	require.NoError(t, conn.QueryRow(t.Context(), "SELECT n FROM kept").Scan(&n))
	require.Equal(t, 42, n)
}
