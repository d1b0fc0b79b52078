package image

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sandq-dev/sandq/worker/runtimes/image/imagetest"
)

func TestWorkersAtOncePullOnceAndThenNeedNoRegistry(t *testing.T) {
	t.Parallel()
	var requests, manifests atomic.Int32
	source := Source{Reference: imagetest.Serve(t, imagetest.Build(t, []string{"A=b"}, parse("a=1")),
		intercept(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
			if requests.Add(1); strings.Contains(r.URL.Path, "/manifests/") {
				manifests.Add(1)
			}
			registry.ServeHTTP(w, r)
		}))}
	cacheDir := filepath.Join(t.TempDir(), "new")
	var workers errgroup.Group
	images := make([]Image, 4)
	for i := range images {
		workers.Go(func() (err error) {
			images[i], err = Unpack(t.Context(), source, cacheDir)
			return err
		})
	}
	require.NoError(t, workers.Wait())
	require.EqualValues(t, 1, manifests.Load())

	requests.Store(0)
	again, err := Unpack(t.Context(), source, cacheDir)
	require.NoError(t, err)
	require.Zero(t, requests.Load())
	require.Equal(t, []Image{again, again, again, again}, images)
	require.Equal(t, []string{"A=b"}, again.Env)
	require.Equal(t, "a=1", describe(t, again.Root))
}

func TestAnInterruptedPullLeavesNothingThatALaterOneUses(t *testing.T) {
	t.Parallel()
	built := imagetest.Build(t, nil, parse("a=1"), parse("b=2"))
	manifest, err := built.Manifest()
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	source := Source{Reference: imagetest.Serve(t, built, intercept(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		if strings.HasSuffix(r.URL.Path, manifest.Layers[1].Digest.Hex) {
			cancel()
		}
		registry.ServeHTTP(w, r)
	}))}
	cacheDir := t.TempDir()
	_, err = Unpack(ctx, source, cacheDir)
	require.ErrorIs(t, err, context.Canceled)
	left, err := filepath.Glob(cacheDir + "/*/*")
	require.NoError(t, err)
	require.Len(t, left, 1)
	home, isLock := strings.CutSuffix(left[0], ".lock")
	require.True(t, isLock)

	require.NoError(t, os.MkdirAll(home+".partial/root/left-by-a-killed-worker", 0o700))
	unpacked, err := Unpack(t.Context(), source, cacheDir)
	require.NoError(t, err)
	require.Equal(t, "a=1 b=2", describe(t, unpacked.Root))

	require.NoError(t, os.RemoveAll(unpacked.Root))
	_, err = Unpack(t.Context(), source, cacheDir)
	require.ErrorContains(t, err, "remove "+home)
}

func TestOtherUsersCannotEnterTheCache(t *testing.T) {
	t.Parallel()
	path, digest := imagetest.Save(t, imagetest.Build(t, nil, parse("a=1")))
	source, cacheDir := Source{Tarball: path, Digest: digest}, t.TempDir()
	unpacked, err := Unpack(t.Context(), source, cacheDir)
	require.NoError(t, err)
	private := filepath.Join(cacheDir, "sha256")
	for folder, mode := range map[string]os.FileMode{private: 0o700, unpacked.Root: 0o755} {
		info, err := os.Stat(folder)
		require.NoError(t, err)
		require.Equal(t, mode, info.Mode().Perm())
	}

	require.NoError(t, os.Chmod(private, 0o777))
	_, err = Unpack(t.Context(), source, cacheDir)
	require.ErrorContains(t, err, "mode 0700")
}
