package egress

import (
	"context"
	"net"
	"sync"
	"time"
)

const (
	// maxOpen bounds a job's connections at once. Further ones wait in the cell's own backlog.
	maxOpen = 128
	// idleTimeout is as long as a model's API may take to answer.
	idleTimeout = 15 * time.Minute
)

// A door is a listener that admits only maxOpen connections at once, and closes them all when over ends.
type door struct {
	net.Listener
	over  context.Context
	slots chan struct{}
}

func newDoor(over context.Context, listener net.Listener) *door {
	return &door{listener, over, make(chan struct{}, maxOpen)}
}

func (d *door) Accept() (net.Conn, error) {
	select {
	case d.slots <- struct{}{}:
	case <-d.over.Done():
		return nil, net.ErrClosed
	}
	conn, err := d.Listener.Accept()
	if err != nil {
		<-d.slots
		return nil, err
	}
	forget := context.AfterFunc(d.over, func() { _ = conn.Close() })
	return &admitted{conn.(*net.TCPConn), sync.OnceFunc(func() { forget(); <-d.slots })}, nil
}

type admitted struct {
	*net.TCPConn
	leave func()
}

func (a *admitted) Close() error {
	defer a.leave()
	return a.TCPConn.Close()
}

// An upstream is a connection to a host. It fails once nothing has passed either way for idleTimeout.
type upstream struct {
	net.Conn
	to target
}

func (u *upstream) Read(p []byte) (int, error) {
	_ = u.SetDeadline(time.Now().Add(idleTimeout)) // If it is closed, the read says so.
	return u.Conn.Read(p)
}

func (u *upstream) Write(p []byte) (int, error) {
	_ = u.SetDeadline(time.Now().Add(idleTimeout))
	return u.Conn.Write(p)
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // The other end has gone already.
	}
}
