package keyring_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/keyring"
)

func TestAKeyringIsPrivateAndNeverReplaced(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "keyring")
	_, err := keyring.Load(path)
	require.ErrorIs(t, err, fs.ErrNotExist)

	created, err := keyring.Create(path)
	require.NoError(t, err)
	_, err = keyring.Create(path)
	require.ErrorIs(t, err, fs.ErrExist)
	loaded, err := keyring.Load(path)
	require.NoError(t, err)
	require.Equal(t, created, loaded)

	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, left, 1, "a draft was left behind")
}

func TestADamagedKeyringIsRefused(t *testing.T) {
	t.Parallel()
	for _, content := range []string{"", "{}", `{"audit_mac": "c2hvcnQ="`} {
		path := filepath.Join(t.TempDir(), "keyring")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		_, err := keyring.Load(path)
		require.ErrorContains(t, err, "backup")
	}
}

func TestATokenOpensOnlyUnchangedAndWithItsKeyring(t *testing.T) {
	t.Parallel()
	keys, id := keyring.New(), uuid.New()
	token := keys.Token(id, 7)
	execution, attempt, ok := keys.OpenToken(token)
	require.Equal(t, []any{id, int32(7), true}, []any{execution, attempt, ok})

	wrong := []string{keyring.New().Token(id, 7), token + "A"}
	for i := range token {
		changed := []byte(token)
		changed[i] ^= 1
		wrong = append(wrong, token[:i], string(changed))
	}
	for _, candidate := range wrong {
		_, _, ok := keys.OpenToken(candidate)
		require.False(t, ok, candidate)
	}
}
