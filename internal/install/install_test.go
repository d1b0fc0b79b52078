//go:build linux

package install_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/devstack/postgres/postgrestest"
	"github.com/sandq-dev/sandq/internal/install"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
)

func TestMain(m *testing.M) { postgrestest.Main(m) }

func installed(t *testing.T) (site install.Installation, database, path string) {
	t.Helper()
	database, path = postgrestest.Database(t), filepath.Join(t.TempDir(), "new", "keyring.json")
	site, err := install.Ensure(t.Context(), database, path, "acme")
	require.NoError(t, err)
	t.Cleanup(site.Store.Close)
	return site, database, path
}

func TestASecondRunReplacesNoKey(t *testing.T) {
	t.Parallel()
	first, database, path := installed(t)
	second, err := install.Ensure(t.Context(), database, path, "other")
	require.NoError(t, err)
	defer second.Store.Close()
	require.Empty(t, second.AdminKey)
	require.Equal(t, first.Keys, second.Keys)
	_, err = second.Store.Identity(t.Context(), store.HashSecret(first.AdminKey))
	require.NoError(t, err)
}

func TestAMissingKeyringIsNotReplacedByAUselessOne(t *testing.T) {
	t.Parallel()
	_, database, _ := installed(t)
	elsewhere := filepath.Join(t.TempDir(), "keyring.json")
	_, err := install.Ensure(t.Context(), database, elsewhere, "acme")
	require.ErrorContains(t, err, "already has a keyring")
	require.NoFileExists(t, elsewhere)

	_, err = keyring.Create(elsewhere)
	require.NoError(t, err)
	_, err = install.Ensure(t.Context(), database, elsewhere, "acme")
	require.ErrorContains(t, err, "another keyring")
}
