package gateway

import (
	"context"
	"net/http"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/sandq-dev/sandq/gateway/console"
)

// mountConsole serves the console, and leads a browser from / to it.
func (g *Gateway) mountConsole(mux *http.ServeMux, conn grpc.ClientConnInterface) error {
	pages, err := console.New(conn, console.Config{SignIns: g.service.store, Reach: g.guard.reach, Logger: g.service.log})
	if err != nil {
		return err
	}
	mux.Handle(console.Root, pages)
	mux.Handle("GET /{$}", http.RedirectHandler(console.Root, http.StatusSeeOther))
	return nil
}

// reach tells whether a key would be admitted to a method, and whether to all of its tenant's things.
func (g *guard) reach(ctx context.Context, key, method string) (own, all bool) {
	who, err := g.admit(metadata.NewIncomingContext(ctx, metadata.Pairs("authorization", "Bearer "+key)), method)
	return err == nil, err == nil && who != nil && who.scope != who.actor.Own()
}
