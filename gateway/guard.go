package gateway

import (
	"context"
	"errors"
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

// A guard stands before every method, whichever way it is called. It admits the caller, turns what
// goes wrong into a status, and puts reads and refusals on record, so that no method can forget to.
type guard struct {
	store      *store.Store
	identities *identities
	rebuffs    *rebuffs
	refusals   *refusals
	log        *slog.Logger
}

func newGuard(db *store.Store, keys *identities, log *slog.Logger) *guard {
	counts := newRebuffs(db)
	return &guard{store: db, identities: keys, rebuffs: counts, refusals: newRefusals(db, counts, log), log: log}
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

// run makes a call, if it is admitted. For a method that takes a job, job gives that, reading it if
// the call did not.
func (g *guard) run(ctx context.Context, method string, call func(context.Context) error, job func() *sandqv1.Job) (told error) {
	ctx, ended := observe(ctx, method)
	defer func() { ended(told) }()
	defer func() {
		if cause := recover(); cause != nil {
			told = toStatus(ctx, g.log, method, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	who, err := g.admit(ctx, method)
	if err == nil && who != nil && !rules[method].unmetered {
		err = who.meter()
	}
	if err == nil {
		err = call(context.WithValue(ctx, callerKey{}, who))
	}
	switch told = toStatus(ctx, g.log, method, err); {
	case status.Code(told) == codes.Unauthenticated:
		g.failedAuthentication(ctx, err)
	case told != nil && who != nil:
		g.refusals.note(ctx, who, method, job, status.Convert(told))
	}
	return told
}

func (g *guard) failedAuthentication(ctx context.Context, err error) {
	// A method that takes no key checks a worker's token itself.
	by, reason := store.Actor{}, "bad_token"
	if key, ok := errors.AsType[*badKey](err); ok {
		by, reason = key.holder, key.reason
	}
	by.Address = address(ctx)
	g.rebuffs.count(by, store.Rebuff{Unauthenticated: true, Reason: reason})
}

// admit returns no caller for a method that needs no key. One that lacks the role comes with the error.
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
	actor := identity.at(address(ctx))
	who := &caller{identity, actor, actor.Own()}
	held := func(role sandqv1.Role) bool { return slices.Contains(identity.Principal.GetRoles(), role) }
	switch {
	case rule.operator && !identity.Operator:
		return who, status.Error(codes.PermissionDenied, "only an admin of the operator's tenant may do this")
	case slices.ContainsFunc(rule.all, held):
		who.scope = store.Scope{Tenant: actor.Tenant}
		return who, nil
	case slices.ContainsFunc(rule.own, held), rule.anyKey:
		return who, nil
	}
	return who, status.Errorf(codes.PermissionDenied, "this needs one of the roles %v, and %q has %v; ask an admin",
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

// address is the other end of the connection, or whom one of Proxies vouches for.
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
