package bus_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/authority"
	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/bus/embedded"
)

var quiet = slog.New(slog.DiscardHandler)

// A fleet is a NATS server on the configuration that is shipped, and its authority.
type fleet struct {
	authority.Authority
	t       *testing.T
	url     string
	control *bus.Bus
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	f := &fleet{Authority: authority.Authority(t.TempDir()), t: t}
	_, err := f.Init()
	require.NoError(t, err)
	require.NoError(t, f.Server("credentials", []string{"127.0.0.1"}))
	shipped, err := os.ReadFile("../../deploy/nats.conf")
	require.NoError(t, err)
	config := strings.NewReplacer("/etc/sandq", f.Path(), "0.0.0.0:4222", `"127.0.0.1:-1"`, "jetstream {", "jetstream { store_dir: "+t.TempDir()).Replace(string(shipped))
	require.NoError(t, os.WriteFile(f.Path("nats.conf"), []byte(config), 0o600))
	server, err := embedded.Configured(f.Path("nats.conf"), false, quiet)
	require.NoError(t, err)
	followed := make(chan error)
	go func() { followed <- server.Follow(t.Context()) }()
	t.Cleanup(func() {
		require.NoError(t, <-followed)
		server.Close()
	})
	f.url = server.URL()
	f.control = f.dial("credentials")
	return f
}

func (f *fleet) access(name string) bus.Access {
	return bus.Access{URL: f.url, CA: f.Path(authority.CAFile), Credentials: f.Path(name, authority.CredentialsFile)}
}

func (f *fleet) dial(name string) *bus.Bus {
	b, err := bus.Dial(f.access(name), quiet)
	require.NoError(f.t, err)
	f.t.Cleanup(b.Close)
	return b
}

func (f *fleet) worker(name string) (*bus.Bus, uuid.UUID) {
	require.NoError(f.t, f.Worker(name))
	b := f.dial(name)
	return b, b.NewWorkerID()
}

// raw connects with a machine's credentials and none of the bus's manners.
func (f *fleet) raw(name string, options ...nats.Option) *nats.Conn {
	access := f.access(name)
	conn, err := nats.Connect(f.url, append(options, nats.RootCAs(access.CA), nats.UserCredentials(access.Credentials),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	require.NoError(f.t, err)
	f.t.Cleanup(conn.Close)
	return conn
}

func TestARevokedWorkerIsDroppedAndARenewedCertificateShownWithNoRestart(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	kept, _ := f.worker("kept")
	require.NoError(t, f.Worker("lost"))
	closed := make(chan struct{})
	lost := f.raw("lost", nats.NoReconnect(), nats.ClosedHandler(func(*nats.Conn) { close(closed) }))
	before, err := lost.TLSConnectionState()
	require.NoError(t, err)
	stolen := f.access("lost")
	stolen.Credentials = filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.Link(f.access("lost").Credentials, stolen.Credentials))

	require.NoError(t, f.Server("credentials", nil))
	require.NoError(t, f.Revoke("lost"))
	receive(t, closed)
	require.NoError(t, kept.Ping(t.Context()))

	require.NoError(t, f.Worker("lost"))
	after, err := f.raw("lost").TLSConnectionState()
	require.NoError(t, err)
	require.False(t, before.PeerCertificates[0].Equal(after.PeerCertificates[0]))
	_, err = bus.Dial(stolen, quiet)
	require.ErrorContains(t, err, "revoked")
}

func TestNATSGoesWithoutTLSOffLoopbackOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	// The unspecified address reaches the test's own server, but does not count as loopback.
	url := strings.Replace(listen(t, 0).URL(), "127.0.0.1", "0.0.0.0", 1)
	for _, access := range []bus.Access{{URL: url}, {URL: strings.Replace(url, "nats:", "tls:", 1), Plaintext: true}} {
		_, err := bus.Dial(access, quiet)
		require.ErrorContains(t, err, "give the server a certificate")
	}
	b, err := bus.Dial(bus.Access{URL: url, Plaintext: true}, quiet)
	require.NoError(t, err)
	b.Close()
	b, err = bus.Dial(bus.Access{URL: listen(t, 0).URL()}, quiet)
	require.NoError(t, err)
	b.Close()

	for _, config := range []string{"port: -1", "listen: \"127.0.0.1:-1\"\ncluster { port: -1 }"} {
		path := filepath.Join(t.TempDir(), "nats.conf")
		require.NoError(t, os.WriteFile(path, []byte(config), 0o600))
		_, err := embedded.Configured(path, false, quiet)
		require.ErrorContains(t, err, "--plaintext")
	}
}
