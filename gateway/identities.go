package gateway

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A revoked key or a withdrawn role is honoured for at most this long.
const identityLifetime = 750 * time.Millisecond

// identities remembers whom keys belong to. It forgets everything at once, so it needs no evicting,
// and holds only real keys, so strangers cannot fill it.
type identities struct {
	store *store.Store

	mu    sync.Mutex
	known map[store.SecretHash]*identity
	until time.Time
	// limiters outlast the rest. There is one for each tenant that has called.
	limiters map[string]*rate.Limiter
}

// An identity is whom a key belongs to, with the limiter that all its tenant's keys share.
type identity struct {
	*store.Identity
	limiter *rate.Limiter
}

func newIdentities(db *store.Store) *identities {
	return &identities{store: db, limiters: map[string]*rate.Limiter{}}
}

func (c *identities) lookUp(ctx context.Context, secret string) (*identity, error) {
	if !strings.HasPrefix(secret, store.SecretPrefix) {
		return nil, status.Errorf(codes.Unauthenticated, `send an API key, as the header "Authorization: Bearer %s..."`, store.SecretPrefix)
	}
	hash, now := store.HashSecret(secret), time.Now()
	c.mu.Lock()
	if !now.Before(c.until) {
		c.known, c.until = map[store.SecretHash]*identity{}, now.Add(identityLifetime)
	}
	// A slow answer goes into the map that was current when it was asked for, and is dropped with it.
	known := c.known
	who := known[hash]
	c.mu.Unlock()

	if who == nil {
		stored, err := c.store.Identity(ctx, hash)
		if errors.Is(err, store.ErrNotFound) {
			return nil, status.Error(codes.Unauthenticated, "the API key is unknown or was revoked; ask an admin for another")
		} else if err != nil {
			return nil, err
		}
		c.mu.Lock()
		who = &identity{stored, c.limiter(stored.Tenant)}
		known[hash] = who
		c.mu.Unlock()
	}
	if expiry := who.Expiry; expiry != nil && !now.Before(*expiry) {
		return nil, status.Errorf(codes.Unauthenticated, "the API key expired at %s; ask an admin for another", expiry.UTC().Format(time.RFC3339))
	}
	return who, nil
}

// limiter lets a second's worth of calls come at once. c.mu is held.
func (c *identities) limiter(tenant *sandqv1.Tenant) *rate.Limiter {
	name, perSecond := tenant.GetName(), int(tenant.GetQuota().GetRequestsPerSecond())
	if known := c.limiters[name]; known == nil || known.Burst() != perSecond {
		c.limiters[name] = rate.NewLimiter(rate.Limit(perSecond), perSecond)
	}
	return c.limiters[name]
}

// forget makes a change that this gateway made hold here at once.
func (c *identities) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.until = time.Time{}
}
