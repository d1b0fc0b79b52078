//go:build linux

package fleettest

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A link is a proxy that a test can break.
type link struct {
	address string

	mu              sync.Mutex
	network, target string
	down            bool
	conns           []net.Conn
	// loses picks a reply to lose, along with its connection.
	loses func(reply []byte) bool
}

func newLink(t *testing.T, network, target string) *link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	l := &link{address: listener.Addr().String(), network: network, target: target}
	t.Cleanup(func() {
		require.NoError(t, listener.Close())
		l.cut()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.carry(client)
		}
	}()
	return l
}

func (l *link) carry(client net.Conn) {
	defer client.Close()
	server := l.dial(client)
	if server == nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := server.Read(buffer)
		if err != nil || l.lose(buffer[:n]) {
			return
		}
		if _, err := client.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (l *link) dial(client net.Conn) net.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down {
		return nil
	}
	l.conns = append(l.conns, client)
	server, _ := net.Dial(l.network, l.target)
	return server
}

func (l *link) lose(reply []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.loses != nil && l.loses(reply)
}

func (l *link) change(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit()
}

func (l *link) cut() {
	l.change(func() {
		l.down = true
		for _, conn := range l.conns {
			_ = conn.Close()
		}
	})
}

func (l *link) mend() { l.change(func() { l.down = false }) }
