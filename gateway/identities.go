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

// A revoked key, a withdrawn role or a replaced policy is honoured for at most this long.
const identityLifetime = 750 * time.Millisecond

// identities remembers whom keys belong to. It forgets everything at once, so it needs no evicting,
// and holds only real keys, so strangers cannot fill it.
type identities struct {
	store    *store.Store
	policies *policies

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
	return &identities{store: db, policies: &policies{store: db}, limiters: map[string]*rate.Limiter{}}
}

// A badKey refuses a call that has no valid key.
type badKey struct {
	// holder is zero if the key is none of sandq's.
	holder          store.Actor
	reason, message string
}

func (b *badKey) Error() string { return b.message }

func (b *badKey) GRPCStatus() *status.Status { return status.New(codes.Unauthenticated, b.message) }

// Whoever finds a key is not told that it once was good.
const unknownOrRevoked = "the API key is unknown or was revoked; ask an admin for another"

func (who *identity) at(address string) store.Actor {
	return store.Actor{Tenant: who.Tenant.GetName(), Principal: who.Principal.GetName(), Key: who.Key, Address: address}
}

func (c *identities) lookUp(ctx context.Context, secret string) (*identity, error) {
	if !strings.HasPrefix(secret, store.SecretPrefix) {
		return nil, &badKey{reason: "no_key", message: `send an API key, as the header "Authorization: Bearer ` + store.SecretPrefix + `..."`}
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
			return nil, &badKey{reason: "unknown_key", message: unknownOrRevoked}
		} else if err != nil {
			return nil, err
		}
		c.mu.Lock()
		who = &identity{stored, c.limiter(stored.Tenant)}
		known[hash] = who
		c.mu.Unlock()
	}
	if who.Revoked {
		return nil, &badKey{who.at(""), "revoked_key", unknownOrRevoked}
	}
	if expiry := who.Expiry; expiry != nil && !now.Before(*expiry) {
		return nil, &badKey{who.at(""), "expired_key", "the API key expired at " + expiry.UTC().Format(time.RFC3339) + "; ask an admin for another"}
	}
	return who, nil
}

// refresh gives a call that has been admitted its caller's identity as it now stands.
func (c *identities) refresh(ctx context.Context) (_ context.Context, err error) {
	who := *callerOf(ctx)
	who.identity, err = c.lookUp(ctx, bearer(ctx))
	return context.WithValue(ctx, callerKey{}, &who), err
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
