package keyring_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/keyring"
)

func TestARotationThatWasNotRecordedChangesNothingAndIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "keyring")
	first, err := keyring.Create(path)
	require.NoError(t, err)
	require.NoError(t, os.Chmod(path, 0o640))

	var offered *keyring.Keyring
	_, err = keyring.Rotate(path, func(next *keyring.Keyring) error {
		offered = next
		return errors.ErrUnsupported
	})
	require.ErrorIs(t, err, errors.ErrUnsupported)
	loaded, err := keyring.Load(path)
	require.NoError(t, err)
	require.Equal(t, first, loaded)

	_, err = keyring.Rotate(path, func(*keyring.Keyring) error { return nil })
	require.NoError(t, err)
	loaded, err = keyring.Load(path)
	require.NoError(t, err)
	require.Equal(t, offered, loaded, "the first commit may have gone through, so its key must be the one")
	require.Equal(t, first.Fingerprint(), loaded.Fingerprint())
	require.Equal(t, first.Signer().Key(), loaded.Retired[0].Key)
	require.NotEqual(t, first.SigningSeed, loaded.SigningSeed)
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o640), info.Mode())
}
