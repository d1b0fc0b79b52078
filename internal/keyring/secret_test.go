package keyring_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/keyring"
)

func TestASecretOpensOnlyWhereItWasSealed(t *testing.T) {
	t.Parallel()
	keys := keyring.New()
	sealed, err := keys.SealSecret("ab", "C", "the value")
	require.NoError(t, err)
	again, err := keys.SealSecret("ab", "C", "the value")
	require.NoError(t, err)
	require.NotEqual(t, sealed, again)
	value, err := keys.OpenSecret("ab", "C", sealed)
	require.NoError(t, err)
	require.Equal(t, "the value", value)

	for _, place := range [][2]string{{"other", "C"}, {"ab", "D"}, {"a", "bC"}} {
		_, err := keys.OpenSecret(place[0], place[1], sealed)
		require.ErrorIs(t, err, keyring.ErrNotSealed)
	}
	_, err = keyring.New().OpenSecret("ab", "C", sealed)
	require.ErrorIs(t, err, keyring.ErrNotSealed)
}
