package authority

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

func newAuthority(t *testing.T) Authority {
	t.Helper()
	a := Authority(filepath.Join(t.TempDir(), "authority"))
	require.ErrorContains(t, a.Worker("early"), "sandq credentials init")
	created, err := a.Init()
	require.NoError(t, err)
	require.True(t, created)
	return a
}

func TestEveryCredentialThatWasWrittenCanBeRevokedAndNoneIsReadableByOthers(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	var together errgroup.Group
	for i := range 8 {
		together.Go(func() error { return a.Worker(fmt.Sprint("worker", i%4)) })
	}
	require.NoError(t, together.Wait())
	created, err := a.Init()
	require.NoError(t, err)
	require.False(t, created)
	require.NoError(t, os.RemoveAll(a.Path("worker0")))
	require.NoError(t, a.Worker("worker0"))
	require.NoError(t, a.Server("server", nil))
	require.NoError(t, filepath.Walk(a.Path(), func(path string, info fs.FileInfo, err error) error {
		require.Zero(t, info.Mode().Perm()&0o077, path)
		return err
	}))

	for i := range 4 {
		require.NoError(t, a.Revoke(fmt.Sprint("worker", i)))
	}
	require.NoError(t, a.with(func(r *record) error {
		require.Len(t, r.Revoked, 5)
		return nil
	}))
}

func TestAMistakenNameIsRefused(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	for _, name := range []string{"", "..", "../x", "a b", recordFile} {
		require.ErrorContains(t, a.Worker(name), "cannot name a machine")
	}
	require.ErrorContains(t, a.Server("db", []string{"db:5432"}), "no scheme or port")
	require.NoError(t, a.Worker("one"))
	require.ErrorContains(t, a.Server("one", nil), "both a server and a worker")
	require.ErrorContains(t, a.Revoke("two"), "only: one")
}
