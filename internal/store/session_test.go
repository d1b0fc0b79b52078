//go:build linux

package store

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/devstack/postgres/postgrestest"
	"github.com/sandq-dev/sandq/internal/keyring"
)

func TestCommitsAreDurableWhateverTheServersDefault(t *testing.T) {
	t.Parallel()
	url, keys := postgrestest.Database(t), keyring.New()
	require.NoError(t, Migrate(t.Context(), url))
	for given, want := range map[string]string{"off": "on", "local": "on", "remote_apply": "remote_apply"} {
		db, err := Open(t.Context(), url+"&synchronous_commit="+given, keys)
		require.NoError(t, err)
		var got string
		require.NoError(t, db.pool.QueryRow(t.Context(), "SHOW synchronous_commit").Scan(&got))
		require.Equal(t, want, got)
		db.Close()
	}
}
