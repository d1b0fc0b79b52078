package gateway

import (
	"context"
	"net/http"

	"google.golang.org/grpc"

	frontend "github.com/sandq-dev/sandq/gateway/http"
	"github.com/sandq-dev/sandq/gateway/mcp"
	"github.com/sandq-dev/sandq/gateway/sandboxfusion"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// routes puts every front end on one handler. Each is a client of the service behind conn.
func (g *Gateway) routes(ctx context.Context, conn grpc.ClientConnInterface) (http.Handler, error) {
	api, err := frontend.New(ctx, conn)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("/", api)
	mux.Handle("/mcp", mcp.Handler(sandqv1.NewSandqServiceClient(conn)))
	sandboxfusion.Mount(mux, conn, g.service.waiters.dismissed)
	if err := g.mountConsole(mux, conn); err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	}), nil
}
