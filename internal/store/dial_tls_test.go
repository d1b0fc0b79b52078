package store

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

func TestNoSSLModeFallsBackToPlaintextOrAnyCertificateOffLoopback(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"postgres://db/x":                      "verified",
		"postgres://10.0.0.1/x?sslmode=prefer": "verified",
		"host=db sslmode=allow":                "verified",
		"postgres://db/x?sslmode=require":      "verified",
		"postgres://db/x?sslmode=verify-ca":    "any-name",
		"postgres://db/x?sslmode=disable":      "plain",
		"postgres://localhost,db/x":            "any-name plain verified",
		"host=/run/postgresql,db":              "plain verified",
	} {
		config, err := parseURL(url)
		require.NoError(t, err)
		c := config.ConnConfig
		var got []string
		for _, way := range append([]*pgconn.FallbackConfig{{Host: c.Host, TLSConfig: c.TLSConfig}}, c.Fallbacks...) {
			switch {
			case way.TLSConfig == nil:
				got = append(got, "plain")
			case way.TLSConfig.InsecureSkipVerify || way.TLSConfig.ServerName != way.Host:
				got = append(got, "any-name")
			default:
				got = append(got, "verified")
			}
		}
		require.Equal(t, want, strings.Join(got, " "), url)
	}
}
