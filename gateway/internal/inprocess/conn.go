// Package inprocess owns a gRPC connection that goes nowhere: it calls services of this process
// directly, so that a front end uses the generated client without paying for a network hop.
package inprocess

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// A Conn is both where services are registered and how clients reach them. Register them all
// before the first call. Call options are ignored, and no headers or trailers come back.
type Conn struct {
	methods map[string]method
}

type method struct {
	service any
	unary   grpc.MethodHandler
	stream  grpc.StreamHandler
}

// New makes a connection with no services.
func New() *Conn {
	return &Conn{methods: map[string]method{}}
}

// RegisterService implements grpc.ServiceRegistrar.
func (c *Conn) RegisterService(desc *grpc.ServiceDesc, service any) {
	prefix := "/" + desc.ServiceName + "/"
	for _, m := range desc.Methods {
		c.methods[prefix+m.MethodName] = method{service: service, unary: m.Handler}
	}
	for _, s := range desc.Streams {
		c.methods[prefix+s.StreamName] = method{service: service, stream: s.Handler}
	}
}

// Invoke runs a unary method on the caller's goroutine.
func (c *Conn) Invoke(ctx context.Context, name string, request, reply any, _ ...grpc.CallOption) error {
	m := c.methods[name]
	if m.unary == nil {
		return status.Errorf(codes.Unimplemented, "there is no method %s", name)
	}
	answer, err := m.unary(m.service, arriving(ctx), func(into any) error {
		proto.Merge(into.(proto.Message), request.(proto.Message))
		return nil
	}, nil)
	if err == nil {
		proto.Merge(reply.(proto.Message), answer.(proto.Message))
	}
	return err
}

// NewStream runs a streaming method on a goroutine of its own. As with any gRPC stream, the caller
// reads it to its end or cancels ctx.
func (c *Conn) NewStream(ctx context.Context, desc *grpc.StreamDesc, name string, _ ...grpc.CallOption) (grpc.ClientStream, error) {
	m := c.methods[name]
	if m.stream == nil {
		return nil, status.Errorf(codes.Unimplemented, "there is no method %s", name)
	}
	call := newCall(arriving(ctx))
	go func() {
		defer close(call.done)
		call.err = m.stream(m.service, serverSide{call})
	}()
	return clientSide{call, desc.ClientStreams}, nil
}

// arriving shows the server the metadata that the client sent.
func arriving(ctx context.Context) context.Context {
	md, _ := metadata.FromOutgoingContext(ctx)
	return metadata.NewIncomingContext(ctx, md)
}
