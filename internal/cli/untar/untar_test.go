package untar_test

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/cli/untar"
)

func archive(t *testing.T, headers ...*tar.Header) *bytes.Buffer {
	t.Helper()
	var whole bytes.Buffer
	w := tar.NewWriter(&whole)
	for _, header := range headers {
		require.NoError(t, w.WriteHeader(header))
		_, err := w.Write(make([]byte, header.Size))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	return &whole
}

func link(name, target string) *tar.Header {
	return &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

func TestOnlyLinksThatStayInsideAreMade(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new")
	skipped, err := untar.Into(dir, archive(t,
		&tar.Header{Typeflag: tar.TypeDir, Name: "d/"}, &tar.Header{Name: "d/tool", Mode: 0o4500, Size: 3},
		link("latest", "d/tool"), link("d/up", "../latest"), link("d/top", "../"),
		link("absolute", "/elsewhere"), link("d/above", "../../x"), link("through", "d/top/../x")))
	require.NoError(t, err)
	require.Equal(t, []string{"absolute", "d/above", "through"}, skipped)
	info, err := os.Stat(filepath.Join(dir, "d", "up"))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o700), info.Mode())
	require.EqualValues(t, 3, info.Size())

	_, err = untar.Into(dir, archive(t))
	require.ErrorContains(t, err, "not empty")
}

func TestAnArchiveThatIsCutShortOrLeadsOutsideIsAnError(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	short := archive(t, &tar.Header{Name: "a", Size: 2000})
	short.Truncate(1000)
	for name, content := range map[string]*bytes.Buffer{"short": short, "outside": archive(t, &tar.Header{Name: "../escaped"})} {
		_, err := untar.Into(filepath.Join(parent, name), content)
		require.ErrorContains(t, err, "incomplete")
	}
	require.NoFileExists(t, filepath.Join(parent, "escaped"))
}
