// Package link owns the proxy through which tests break a connection between two of their servers.
package link

import (
	"context"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// tornBytes is one more than the Sync that ends a Postgres pipeline.
const tornBytes = 6

// A Link listens on loopback, and carries connections to its target.
type Link struct {
	Address string

	mu              sync.Mutex
	changed         *sync.Cond
	network, target string
	stalled         bool
	// up lasts until the next Cut.
	up    context.Context
	cut   context.CancelFunc
	loses func(reply []byte) bool
	// tearAbove is the size past which a request is torn, while tearing.
	tearing   bool
	tearAbove int
}

// New returns a link that lasts until the test ends. Without a target it refuses connections.
func New(tb testing.TB, network, target string) *Link {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(tb, err)
	l := &Link{Address: listener.Addr().String(), network: network, target: target}
	l.changed = sync.NewCond(&l.mu)
	l.Mend()
	tb.Cleanup(func() {
		require.NoError(tb, listener.Close())
		l.Cut()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.carry(client)
		}
	}()
	return l
}

// Point sends later connections to another target.
func (l *Link) Point(target string) { l.change(func() { l.target = target }) }

// Cut closes the link's connections, and refuses new ones until Mend.
func (l *Link) Cut() {
	l.change(func() {
		l.stalled = false
		l.cut()
	})
}

// Stall lets nothing through until Mend, and tells neither end. As with TCP, what was sent
// meanwhile then arrives late.
func (l *Link) Stall() { l.change(func() { l.stalled = true }) }

// Tear stalls the link in the middle of the next request of more than size bytes: the server gets
// all but its last few. Of a Postgres pipeline, it runs every statement but the last.
func (l *Link) Tear(size int) { l.change(func() { l.tearing, l.tearAbove = true, size }) }

// Mend undoes Cut, Stall and Tear.
func (l *Link) Mend() {
	l.change(func() {
		l.stalled, l.tearing = false, false
		if l.up == nil || l.up.Err() != nil {
			l.up, l.cut = context.WithCancel(context.Background())
		}
	})
}

// LoseReplies drops each reply that picks chooses, along with its connection.
func (l *Link) LoseReplies(picks func(reply []byte) bool) { l.change(func() { l.loses = picks }) }

func (l *Link) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
	l.changed.Broadcast()
}

// pass waits out a stall, and then reads the link's state.
func (l *Link) pass(read func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.stalled {
		l.changed.Wait()
	}
	read()
}

func (l *Link) carry(client net.Conn) {
	defer client.Close()
	var up context.Context
	var target string
	l.pass(func() { up, target = l.up, l.target })
	server, err := new(net.Dialer).DialContext(up, l.network, target)
	if err != nil {
		return
	}
	defer context.AfterFunc(up, func() { _ = client.Close() })()
	go l.pump(up, server, client, false)
	l.pump(up, client, server, true)
}

func (l *Link) pump(up context.Context, to, from net.Conn, replies bool) {
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		var lost bool
		head := 0
		l.pass(func() {
			lost = replies && l.loses != nil && l.loses(buffer[:n])
			if !replies && l.tearing && n > max(l.tearAbove, tornBytes) {
				l.tearing, l.stalled, head = false, true, n-tornBytes
			}
		})
		if err != nil || lost {
			return
		}
		if head > 0 {
			_, _ = to.Write(buffer[:head]) // The next write fails too.
			if l.pass(func() { lost = up.Err() != nil }); lost {
				return
			}
		}
		if _, err := to.Write(buffer[head:n]); err != nil {
			return
		}
	}
}
