package trust_test

import (
	"bytes"
	"crypto/x509"
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/authority"
	"github.com/sandq-dev/sandq/internal/trust"
)

func TestHalfARenewalKeepsTheOldCertificateAndWindowsFilesServe(t *testing.T) {
	t.Parallel()
	a := authority.Authority(t.TempDir())
	_, err := a.Init()
	require.NoError(t, err)
	require.NoError(t, a.Server("old", nil))
	require.NoError(t, a.Server("new", []string{"10.0.0.1"}))
	install := func(name string) {
		text, err := os.ReadFile(a.Path("new", name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(a.Path("old", name), append([]byte("\uFEFF"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...), 0o600))
	}
	install(authority.CAFile)
	roots, err := trust.Roots(a.Path("old", authority.CAFile))
	require.NoError(t, err)
	config, err := trust.Server(a.Path("old", authority.CertFile), a.Path("old", authority.KeyFile), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	requireShows := func(host string) {
		shown, err := config.GetCertificate(nil)
		require.NoError(t, err)
		_, err = shown.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
		require.NoError(t, err)
	}
	install(authority.CertFile)
	requireShows("old")
	install(authority.KeyFile)
	requireShows("10.0.0.1")

	_, err = trust.Roots(a.Path("old", authority.KeyFile))
	require.ErrorContains(t, err, "no PEM certificate")
}
