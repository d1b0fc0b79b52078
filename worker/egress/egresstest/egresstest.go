// Package egresstest owns a made-up network, in which every address leads to a server that the test
// has started. No packet leaves the machine, not even for DNS.
package egresstest

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/sandq-dev/sandq/worker/egress"
)

// Public is an address that the proxy takes to be on the internet, and Own one that is the worker's too.
const (
	Public = "1.2.3.4"
	Own    = "1.2.3.5"
)

// A Network records what is asked of it.
type Network struct {
	egress.Network

	mu                sync.Mutex
	lookedUp, dialled []string
}

// New gives each name its addresses, which have spaces between, and each port a server on loopback.
func New(names map[string]string, servers map[uint16]net.Listener) *Network {
	n := &Network{}
	n.Own = func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: net.ParseIP(Own)}}, nil }
	n.Lookup = func(_ context.Context, name string) (addresses []netip.Addr, err error) {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.lookedUp = append(n.lookedUp, name)
		for text := range strings.FieldsSeq(names[name]) {
			addresses = append(addresses, netip.MustParseAddr(text))
		}
		if addresses == nil {
			return nil, errors.New("no such host")
		}
		return addresses, nil
	}
	n.Dial = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		n.mu.Lock()
		n.dialled = append(n.dialled, to.String())
		n.mu.Unlock()
		server, found := servers[to.Port()]
		if !found {
			return nil, syscall.ECONNREFUSED
		}
		return new(net.Dialer).DialContext(ctx, "tcp", server.Addr().String())
	}
	return n
}

// LookedUp lists the names that were asked for, in order.
func (n *Network) LookedUp() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.lookedUp)
}

// Dialled lists the addresses and ports that were asked for, in order.
func (n *Network) Dialled() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.dialled)
}
