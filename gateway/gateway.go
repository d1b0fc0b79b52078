// Package gateway owns sandq's public face: the one gRPC service that every front end translates
// onto, its authentication, and the service through which workers move large content. A gateway
// keeps nothing that another could not take over.
package gateway

import (
	"context"
	"log/slog"
	"time"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/sealed"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Config is what a gateway works with. Muster and Proxies may be left out.
type Config struct {
	Store  *store.Store
	Bus    *bus.Bus
	Keys   *keyring.Keyring
	Logger *slog.Logger
	// Muster is how long the workers of a new fleet get to turn up, before a job is refused for a
	// runtime that none has offered.
	Muster  time.Duration
	Proxies Proxies
}

// A Gateway serves the API.
type Gateway struct {
	service *service
	guard   *guard
	keys    *keyring.Keyring
	proxies Proxies
}

// service implements SandqService. Its methods are reached only through the guard.
type service struct {
	sandqv1.UnsafeSandqServiceServer

	store      *store.Store
	bus        *bus.Bus
	log        *slog.Logger
	identities *identities
	accepts    *accepts
	waiters    *waiters
	trail      *sealed.Reader
	catalog    *catalog
	sessions   knownSessions
}

// New prepares a gateway, which does nothing until Serve.
func New(config Config) *Gateway {
	s := &service{
		store:      config.Store,
		bus:        config.Bus,
		log:        config.Logger,
		identities: newIdentities(config.Store),
		accepts:    newAccepts(config.Store),
		waiters:    newWaiters(config.Store),
		trail:      sealed.NewReader(config.Store, config.Keys),
		catalog:    newCatalog(config),
	}
	return &Gateway{service: s, guard: newGuard(config.Store, s.identities, config.Logger), keys: config.Keys, proxies: config.Proxies}
}

// Bootstrap creates the first tenant, the operator's, and returns the secret of a key with every
// role. If there is such a tenant already, the error is store.ErrExists.
func Bootstrap(ctx context.Context, db *store.Store, tenant string) (secret string, err error) {
	if err := check.TenantName("tenant", tenant); err != nil {
		return "", err
	}
	operator := &sandqv1.Tenant{Name: tenant}
	if err := check.Tenant(operator, nil, nil); err != nil {
		return "", err
	}
	created, err := db.CreateOperator(ctx, operator)
	return created.GetAdminKey().GetSecret(), err
}
