package gateway

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/internal/store"
)

// A revoked key or a withdrawn role is honoured for at most this long.
const identityLifetime = 750 * time.Millisecond

// identities remembers whom keys belong to. It forgets everything at once, so it needs no evicting,
// and holds only real keys, so strangers cannot fill it.
type identities struct {
	store *store.Store

	mu    sync.Mutex
	known map[store.SecretHash]*store.Identity
	until time.Time
}

func newIdentities(db *store.Store) *identities {
	return &identities{store: db}
}

func (c *identities) lookUp(ctx context.Context, secret string) (*store.Identity, error) {
	if !strings.HasPrefix(secret, store.SecretPrefix) {
		return nil, status.Errorf(codes.Unauthenticated, `send an API key, as the header "Authorization: Bearer %s..."`, store.SecretPrefix)
	}
	hash, now := store.HashSecret(secret), time.Now()
	c.mu.Lock()
	if !now.Before(c.until) {
		c.known, c.until = map[store.SecretHash]*store.Identity{}, now.Add(identityLifetime)
	}
	// A slow answer goes into the map that was current when it was asked for, and is dropped with it.
	known := c.known
	identity := known[hash]
	c.mu.Unlock()

	if identity == nil {
		var err error
		if identity, err = c.store.Identity(ctx, hash); errors.Is(err, store.ErrNotFound) {
			return nil, status.Error(codes.Unauthenticated, "the API key is unknown or was revoked; ask an admin for another")
		} else if err != nil {
			return nil, err
		}
		c.mu.Lock()
		known[hash] = identity
		c.mu.Unlock()
	}
	if expiry := identity.Expiry; expiry != nil && !now.Before(*expiry) {
		return nil, status.Errorf(codes.Unauthenticated, "the API key expired at %s; ask an admin for another", expiry.UTC().Format(time.RFC3339))
	}
	return identity, nil
}

// forget makes a change that this gateway made hold here at once.
func (c *identities) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.until = time.Time{}
}
