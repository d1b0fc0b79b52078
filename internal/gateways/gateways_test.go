package gateways_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/sandq-dev/sandq/internal/gateways"
)

func serve(t *testing.T, status healthv1.HealthCheckResponse_ServingStatus) (*grpc.Server, string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server, state := grpc.NewServer(), health.NewServer()
	state.SetServingStatus("", status)
	healthv1.RegisterHealthServer(server, state)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return server, listener.Addr().String()
}

func TestCallsDoNotStickToAGatewayThatIsSickOrGone(t *testing.T) {
	t.Parallel()
	_, sick := serve(t, healthv1.HealthCheckResponse_NOT_SERVING)
	server, well := serve(t, healthv1.HealthCheckResponse_SERVING)
	conn, err := gateways.Dial(sick+", "+well, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	callUntil := func(want healthv1.HealthCheckResponse_ServingStatus, inARow int) {
		for calls, streak := 0, 0; streak < inARow; calls++ {
			require.Less(t, calls, 100_000)
			reply, _ := healthv1.NewHealthClient(conn).Check(t.Context(), &healthv1.HealthCheckRequest{}, grpc.WaitForReady(true))
			if streak++; reply.GetStatus() != want {
				streak = 0
			}
		}
	}
	callUntil(healthv1.HealthCheckResponse_NOT_SERVING, 1)
	callUntil(healthv1.HealthCheckResponse_SERVING, 1)
	server.Stop()
	callUntil(healthv1.HealthCheckResponse_NOT_SERVING, 10)
}

func TestOneBadOrRemoteAddressDecidesForTheList(t *testing.T) {
	t.Parallel()
	for _, addresses := range []string{"", "127.0.0.1:1,", "127.0.0.1:1,http://localhost:2"} {
		_, err := gateways.Dial(addresses)
		require.ErrorContains(t, err, "HOST:PORT", addresses)
	}
	require.True(t, gateways.Loopback("localhost:1, [::1]:2,127.0.0.1:3"))
	require.False(t, gateways.Loopback("127.0.0.1:1,gateway.example:2"))
}
