package store

import (
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sandq-dev/sandq/internal/trust"
)

// insistOnTLS makes every sslmode mean verify-full for another machine, but for the two that say
// plainly what they give up: disable and verify-ca. The default, prefer, would believe any
// certificate, and go on without one.
func insistOnTLS(config *pgconn.Config, url string) {
	first := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	ways := append([]*pgconn.FallbackConfig{first}, config.Fallbacks...)
	remote := func(way *pgconn.FallbackConfig) bool {
		network, _ := pgconn.NetworkAddress(way.Host, way.Port)
		return network != "unix" && !trust.Loopback(way.Host)
	}
	if !slices.ContainsFunc(ways, func(way *pgconn.FallbackConfig) bool { return way.TLSConfig != nil }) {
		return
	}
	ways = slices.DeleteFunc(ways, func(way *pgconn.FallbackConfig) bool { return remote(way) && way.TLSConfig == nil })
	anyName := strings.Contains(url, "sslmode=verify-ca") || os.Getenv("PGSSLMODE") == "verify-ca" && !strings.Contains(url, "sslmode")
	for _, way := range ways {
		if remote(way) && !anyName {
			way.TLSConfig.InsecureSkipVerify, way.TLSConfig.VerifyPeerCertificate, way.TLSConfig.ServerName = false, nil, way.Host
		}
	}
	config.Host, config.Port, config.TLSConfig, config.Fallbacks = ways[0].Host, ways[0].Port, ways[0].TLSConfig, ways[1:]
}
