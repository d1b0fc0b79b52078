package client_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestOnlyATrustedCertificateGetsTheKey(t *testing.T) {
	t.Parallel()
	g, service := &flakyGateway{}, grpc.NewServer()
	sandqv1.RegisterSandqServiceServer(service, g)
	server := httptest.NewUnstartedServer(service)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	roots := x509.NewCertPool()
	run := func() error {
		c, err := client.New(client.Config{Address: server.Listener.Addr().String(), APIKey: "key", TLS: &tls.Config{RootCAs: roots.Clone()}})
		require.NoError(t, err)
		defer c.Close()
		_, err = c.Run(t.Context(), &sandqv1.Job{})
		return err
	}
	require.ErrorContains(t, run(), "unknown authority")
	roots.AddCert(server.Certificate())
	require.NoError(t, run())
	require.Len(t, g.requests, 1)
}
