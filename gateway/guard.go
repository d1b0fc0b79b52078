package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A guard stands before every method, whichever way it is called. It admits the caller, and turns
// what goes wrong into a status.
type guard struct {
	identities *identities
	log        *slog.Logger
}

// A caller is who made a call, and how far that call may reach.
type caller struct {
	*identity
	actor store.Actor
	scope store.Scope
}

type callerKey struct{}

func callerOf(ctx context.Context) *caller {
	return ctx.Value(callerKey{}).(*caller)
}

func (g *guard) run(ctx context.Context, method string, call func(context.Context) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		err = toStatus(ctx, g.log, method, err)
	}()
	who, err := g.admit(ctx, method)
	if who != nil && !rules[method].unmetered {
		err = who.meter()
	}
	if err != nil {
		return err
	}
	return call(context.WithValue(ctx, callerKey{}, who))
}

// admit returns no caller for a method that needs no key.
func (g *guard) admit(ctx context.Context, method string) (*caller, error) {
	rule, known := rules[method]
	if !known {
		return nil, status.Errorf(codes.PermissionDenied, "nobody may call %s", method)
	}
	if rule.keyless {
		return nil, nil
	}
	identity, err := g.identities.lookUp(ctx, bearer(ctx))
	if err != nil {
		return nil, err
	}
	actor := store.Actor{Tenant: identity.Tenant.GetName(), Principal: identity.Principal.GetName(), Key: identity.Key, Address: address(ctx)}
	held := func(role sandqv1.Role) bool { return slices.Contains(identity.Principal.GetRoles(), role) }
	switch {
	case rule.operator && !identity.Operator:
		return nil, status.Error(codes.PermissionDenied, "only an admin of the operator's tenant may do this")
	case slices.ContainsFunc(rule.all, held):
		return &caller{identity, actor, store.Scope{Tenant: actor.Tenant}}, nil
	case slices.ContainsFunc(rule.own, held), rule.anyKey:
		return &caller{identity, actor, actor.Own()}, nil
	}
	return nil, status.Errorf(codes.PermissionDenied, "this needs one of the roles %v, and %q has %v; ask an admin",
		slices.Concat(rule.own, rule.all), actor.Principal, identity.Principal.GetRoles())
}

// bearer is the credential that a call carries, or "".
func bearer(ctx context.Context) string {
	values := metadata.ValueFromIncomingContext(ctx, "authorization")
	if len(values) == 0 {
		return ""
	}
	scheme, credential, _ := strings.Cut(values[0], " ")
	if !strings.EqualFold(scheme, "bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}

// address is the other end of the connection. No header is consulted, since anyone can write one.
func address(ctx context.Context) string {
	from, ok := peer.FromContext(ctx)
	if !ok {
		return ""
	}
	if tcp, ok := from.Addr.(*net.TCPAddr); ok {
		return tcp.IP.String()
	}
	return from.Addr.String()
}
