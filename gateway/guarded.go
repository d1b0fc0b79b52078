package gateway

import (
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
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
	return func(service any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
		var request, reply any
		var asked bool
		read := func(into any) error {
			asked = true
			err := decode(into)
			if err == nil {
				request = into
			}
			return err
		}
		err := g.run(ctx, method, func(ctx context.Context) (err error) {
			if reply, err = handle(service, ctx, read, interceptor); err == nil {
				_, err = g.recordRead(ctx, method, request, reply)
			}
			return err
		}, func() *sandqv1.Job {
			if !asked {
				_ = read(&sandqv1.Job{}) // What cannot be read is no job.
			}
			job, _ := request.(*sandqv1.Job)
			return job
		})
		if err != nil {
			return nil, err
		}
		return reply, nil
	}
}

func (g *guard) stream(method string, desc grpc.StreamDesc) grpc.StreamHandler {
	return func(service any, stream grpc.ServerStream) error {
		return g.run(stream.Context(), method, func(ctx context.Context) error {
			guarded := &guardedStream{ServerStream: stream, ctx: ctx, guard: g, method: method, manyReplies: desc.ServerStreams}
			if err := desc.Handler(service, guarded); err != nil {
				return err
			}
			// That there was nothing to send is an answer too.
			return guarded.recordRead(nil)
		}, nil)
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
	// request is the last one received.
	request  any
	recorded bool
}

func (s *guardedStream) Context() context.Context { return s.ctx }

func (s *guardedStream) RecvMsg(m any) error {
	if err := s.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	s.request = m
	return s.readmit()
}

func (s *guardedStream) SendMsg(m any) error {
	// A lone reply may report a change that is made, such as the revoking of this very key.
	if s.manyReplies {
		if err := s.readmit(); err != nil {
			return err
		}
	}
	if err := s.recordRead(m); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(m)
}

func (s *guardedStream) recordRead(reply any) (err error) {
	if !s.recorded {
		s.recorded, err = s.guard.recordRead(s.ctx, s.method, s.request, reply)
	}
	return err
}

func (s *guardedStream) readmit() error {
	who, err := s.guard.admit(s.ctx, s.method)
	if err == nil && who != nil && who.scope != callerOf(s.ctx).scope {
		return status.Error(codes.Unavailable, "your roles changed during the call; call again")
	}
	return err
}
