package gateway

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// before puts the guard before every service that is registered through the result. It is not an
// interceptor, because a unary one runs only after the request has been read and decoded: this way
// a caller without a key is turned away before it can make the gateway hold anything.
func (g *guard) before(inner grpc.ServiceRegistrar) grpc.ServiceRegistrar {
	return guardedRegistrar{guard: g, inner: inner}
}

type guardedRegistrar struct {
	guard *guard
	inner grpc.ServiceRegistrar
}

func (r guardedRegistrar) RegisterService(desc *grpc.ServiceDesc, service any) {
	guarded, prefix := *desc, "/"+desc.ServiceName+"/"
	guarded.Methods, guarded.Streams = slices.Clone(desc.Methods), slices.Clone(desc.Streams)
	for i, m := range desc.Methods {
		guarded.Methods[i].Handler = r.guard.unary(prefix+m.MethodName, m.Handler)
	}
	for i, s := range desc.Streams {
		guarded.Streams[i].Handler = r.guard.stream(prefix+s.StreamName, s)
	}
	r.inner.RegisterService(&guarded, service)
}

func (g *guard) unary(method string, handle grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (reply any, err error) {
		err = g.run(ctx, method, func(ctx context.Context) error {
			reply, err = handle(service, ctx, decode, interceptor)
			return err
		})
		return reply, err
	}
}

func (g *guard) stream(method string, desc grpc.StreamDesc) grpc.StreamHandler {
	return func(service any, stream grpc.ServerStream) error {
		return g.run(stream.Context(), method, func(ctx context.Context) error {
			return desc.Handler(service, &guardedStream{stream, ctx, g, method, desc.ServerStreams})
		})
	}
}

// A guardedStream admits its caller anew for each message, so that a stream opened before a key
// was revoked is of no use afterwards.
type guardedStream struct {
	grpc.ServerStream
	ctx         context.Context
	guard       *guard
	method      string
	manyReplies bool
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
	if s.manyReplies {
		if err := s.readmit(); err != nil {
			return err
		}
	}
	return s.ServerStream.SendMsg(m)
}

func (s *guardedStream) readmit() error {
	who, err := s.guard.admit(s.ctx, s.method)
	if who != nil && who.scope != callerOf(s.ctx).scope {
		return status.Error(codes.Unavailable, "your roles changed during the call; call again")
	}
	return err
}
