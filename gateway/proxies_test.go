package gateway

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
)

func TestOnlyWhatATrustedProxyAppendedIsBelieved(t *testing.T) {
	t.Parallel()
	proxies := Proxies{netip.MustParsePrefix("10.0.0.0/24")}
	for _, c := range []struct {
		from, forwarded, caller string
		https                   bool
	}{
		{"192.0.2.9:1", "192.0.2.1", "192.0.2.9:1", false},
		{"10.0.0.1:1", "192.0.2.1", "192.0.2.1:0", true},
		{"10.0.0.1:1", "203.0.113.5, 192.0.2.1:4711, 10.0.0.2", "192.0.2.1:0", true},
		{"[::ffff:10.0.0.1]:1", "2001:db8::1", "[2001:db8::1]:0", true},
		{"10.0.0.1:1", "192.0.2.1, unknown", "10.0.0.1:0", true},
		{"10.0.0.1:1", "", "10.0.0.1:0", true},
	} {
		request := &http.Request{RemoteAddr: c.from, Header: http.Header{"X-Forwarded-For": {c.forwarded}, "X-Forwarded-Proto": {"https"}}}
		var seen *http.Request
		proxies.before(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { seen = r })).ServeHTTP(httptest.NewRecorder(), request)
		require.Equal(t, c.caller, seen.RemoteAddr, c)
		require.Equal(t, c.https, seen.TLS != nil, c)
	}
}

func TestAGRPCCallThroughAProxyHasItsCallersAddress(t *testing.T) {
	t.Parallel()
	for network, want := range map[string]string{"127.0.0.0/8": "192.0.2.1", "10.0.0.0/8": "127.0.0.1"} {
		seen := make(chan string, 1)
		server := grpc.NewServer(grpc.InTapHandle(Proxies{netip.MustParsePrefix(network)}.tap),
			grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
				seen <- address(ctx)
				return next(ctx, request)
			}))
		healthv1.RegisterHealthServer(server, health.NewServer())
		listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))(t)
		t.Cleanup(func() { _ = conn.Close() })
		ctx := metadata.AppendToOutgoingContext(t.Context(), "x-forwarded-for", "192.0.2.1")
		must(healthv1.NewHealthClient(conn).Check(ctx, &healthv1.HealthCheckRequest{}))(t)
		require.Equal(t, want, <-seen)
	}
}
