package gateway

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"slices"
	"strings"

	"google.golang.org/grpc"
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
	*store.Identity
	actor store.Actor
	scope store.Scope
}

type callerKey struct{}

func callerOf(ctx context.Context) *caller {
	return ctx.Value(callerKey{}).(*caller)
}

func (g *guard) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	err = g.run(ctx, info.FullMethod, func(ctx context.Context) error {
		reply, err = handle(ctx, request)
		return err
	})
	return reply, err
}

func (g *guard) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	return g.run(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		return handle(service, &guardedStream{ServerStream: stream, ctx: ctx, guard: g, info: info})
	})
}

func (g *guard) run(ctx context.Context, method string, call func(context.Context) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		err = toStatus(ctx, g.log, method, err)
	}()
	who, err := g.admit(ctx, method)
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

// A guardedStream admits its caller anew for each message, so that a stream opened before a key
// was revoked is of no use afterwards.
type guardedStream struct {
	grpc.ServerStream
	ctx   context.Context
	guard *guard
	info  *grpc.StreamServerInfo
}

func (s *guardedStream) Context() context.Context { return s.ctx }

func (s *guardedStream) RecvMsg(m any) error {
	if err := s.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	return s.readmit()
}

func (s *guardedStream) SendMsg(m any) error {
	// A lone reply may report a change that is made, such as the revoking of this very key.
	if s.info.IsServerStream {
		if err := s.readmit(); err != nil {
			return err
		}
	}
	return s.ServerStream.SendMsg(m)
}

func (s *guardedStream) readmit() error {
	who, err := s.guard.admit(s.ctx, s.info.FullMethod)
	if who != nil && who.scope != callerOf(s.ctx).scope {
		return status.Error(codes.Unavailable, "your roles changed during the call; call again")
	}
	return err
}
