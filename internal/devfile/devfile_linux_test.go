package devfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheNewestRunningServerIsFound(t *testing.T) {
	t.Parallel()
	one, other := shelf{t.TempDir(), os.Geteuid()}, shelf{t.TempDir(), os.Geteuid()}
	older, newer := Server{"a:1", "http://a:2", "key a"}, Server{"b:1", "http://b:2", "key b"}
	withdrawOlder, err := one.publish(older)
	require.NoError(t, err)
	withdrawNewer, err := other.publish(newer)
	require.NoError(t, err)

	info, err := os.Stat(one.paths()[0])
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())

	found, err := find(one, other)
	require.NoError(t, err)
	require.Equal(t, newer, found)

	require.NoError(t, withdrawNewer())
	found, err = find(one, other)
	require.NoError(t, err)
	require.Equal(t, older, found)

	_, err = find(shelf{one.dir, one.uid + 1})
	require.ErrorIs(t, err, ErrNone, "another user's server")

	require.NoError(t, withdrawOlder())
	_, err = find(one, other)
	require.ErrorIs(t, err, ErrNone)
}

func TestAKilledServersKeyIsNotHandedOut(t *testing.T) {
	t.Parallel()
	s := shelf{t.TempDir(), os.Geteuid()}
	withdraw, err := s.publish(Server{APIKey: "old"})
	require.NoError(t, err)
	path := s.paths()[0]
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, withdraw())
	require.NoError(t, os.WriteFile(path, content, 0o600))

	found, err := find(s)
	require.ErrorIs(t, err, ErrStale)
	require.Zero(t, found)

	withdraw, err = s.publish(Server{APIKey: "new"})
	require.NoError(t, err)
	require.NoError(t, withdraw())
	left, err := filepath.Glob(filepath.Join(s.dir, "*"))
	require.NoError(t, err)
	require.Empty(t, left, "the next server clears it away")
}
