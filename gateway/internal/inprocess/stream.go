package inprocess

import (
	"cmp"
	"context"
	"io"
	"sync"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// A call is one stream. Its channels have no buffer, so a slow side holds the other back. Messages
// are copied as they are sent, since a sender may reuse them.
type call struct {
	ctx               context.Context
	requests, replies chan proto.Message
	closeRequests     func()

	answered   chan struct{} // closed when the server first sends
	markAnswer func()
	done       chan struct{} // closed once err is set
	err        error
}

func newCall(ctx context.Context) *call {
	c := &call{
		ctx:      ctx,
		requests: make(chan proto.Message),
		replies:  make(chan proto.Message),
		answered: make(chan struct{}),
		done:     make(chan struct{}),
	}
	c.closeRequests = sync.OnceFunc(func() { close(c.requests) })
	c.markAnswer = sync.OnceFunc(func() { close(c.answered) })
	return c
}

func (c *call) Context() context.Context { return c.ctx }

type clientSide struct {
	*call
	manyRequests bool
}

// SendMsg leaves it to what follows to say why a call has ended, as gRPC's does.
func (c clientSide) SendMsg(m any) error {
	select {
	case c.requests <- proto.Clone(m.(proto.Message)):
	case <-c.done:
		if c.manyRequests {
			return io.EOF
		}
	}
	return nil
}

func (c clientSide) RecvMsg(m any) error {
	select {
	case reply := <-c.replies:
		proto.Merge(m.(proto.Message), reply)
		return nil
	case <-c.done:
		return cmp.Or(c.err, io.EOF)
	}
}

// CloseSend, after a lone request, waits for the first reply. So a call that is refused outright
// fails as it is opened, and a front end reports it as it would a unary call's failure.
func (c clientSide) CloseSend() error {
	c.closeRequests()
	if c.manyRequests {
		return nil
	}
	select {
	case <-c.answered:
		return nil
	case <-c.done:
		return c.err
	}
}

func (clientSide) Header() (metadata.MD, error) { return nil, nil }
func (clientSide) Trailer() metadata.MD         { return nil }

type serverSide struct{ *call }

func (s serverSide) SendMsg(m any) error {
	s.markAnswer()
	select {
	case s.replies <- proto.Clone(m.(proto.Message)):
		return nil
	case <-s.ctx.Done():
		return status.FromContextError(s.ctx.Err()).Err()
	}
}

func (s serverSide) RecvMsg(m any) error {
	select {
	case request, open := <-s.requests:
		if !open {
			return io.EOF
		}
		proto.Merge(m.(proto.Message), request)
		return nil
	case <-s.ctx.Done():
		return status.FromContextError(s.ctx.Err()).Err()
	}
}

func (serverSide) SetHeader(metadata.MD) error  { return nil }
func (serverSide) SendHeader(metadata.MD) error { return nil }
func (serverSide) SetTrailer(metadata.MD)       {}
