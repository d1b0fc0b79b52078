// Package bustest gives a test a real NATS server of its own.
package bustest

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/bus/embedded"
)

// New starts a server and connects to it. Both end with the test.
func New(tb testing.TB) *bus.Bus {
	tb.Helper()
	server, err := embedded.Start(tb.TempDir())
	require.NoError(tb, err)
	tb.Cleanup(server.Close)
	b, err := server.Connect(slog.New(slog.DiscardHandler))
	require.NoError(tb, err)
	tb.Cleanup(b.Close)
	return b
}
