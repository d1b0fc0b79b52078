// Package egress owns a job's only way out: an HTTP and CONNECT proxy that lets it reach the hosts
// that it named, at public addresses, and has each connection audited before it is dialled.
package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// A Network is what lies beyond a worker.
type Network struct {
	// Listed are the special or own addresses that the operator lets jobs reach.
	Listed Ranges
	Lookup func(ctx context.Context, name string) ([]netip.Addr, error)
	Dial   func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	// Own gives the worker's addresses, which may be public and may change.
	Own func() ([]net.Addr, error)
}

// Machine is the network that this machine is on.
func Machine(listed Ranges) *Network {
	// The C library's resolver cannot be cancelled, and would hold a thread for each lookup.
	resolver := &net.Resolver{PreferGo: true}
	return &Network{
		Listed: listed, Own: net.InterfaceAddrs,
		Lookup: func(ctx context.Context, name string) ([]netip.Addr, error) {
			// A final dot keeps the machine's search domains from making it another name.
			if strings.Contains(name, ".") {
				name += "."
			}
			return resolver.LookupNetIP(ctx, "ip", name)
		},
		Dial: func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", to.String())
		},
	}
}

// Ranges are blocks of addresses. They can be a flag's value.
type Ranges []netip.Prefix

// Set adds ranges or single addresses, with commas between.
func (r *Ranges) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		prefix, err := netip.ParsePrefix(item)
		if address, addressErr := netip.ParseAddr(item); addressErr == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil || prefix.Addr().Is4In6() {
			return fmt.Errorf("%q is not a range such as 10.1.0.0/16, or an address", item)
		}
		*r = append(*r, prefix)
	}
	return nil
}

// String is what Set reads.
func (r *Ranges) String() string { return join(*r, ",") }

// Type names the value in a flag's help.
func (*Ranges) Type() string { return "RANGE,..." }

func (r *Ranges) has(address netip.Addr) bool {
	return slices.ContainsFunc(*r, func(p netip.Prefix) bool { return p.Contains(address) })
}

func join[T fmt.Stringer](items []T, between string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return strings.Join(texts, between)
}

var (
	// All of IPv6 outside this is special or unassigned: loopback, link-local, unique local, multicast,
	// and the forms that carry an IPv4 address, but for 6to4 and Teredo.
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")

	special = Ranges{
		netip.MustParsePrefix("0.0.0.0/8"), // Linux takes 0.0.0.0 for loopback.
		netip.MustParsePrefix("10.0.0.0/8"),
		netip.MustParsePrefix("100.64.0.0/10"), // Carrier-grade NAT.
		netip.MustParsePrefix("127.0.0.0/8"),
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform services, at a public address.
		netip.MustParsePrefix("169.254.0.0/16"),   // Link-local, with most clouds' metadata services.
		netip.MustParsePrefix("172.16.0.0/12"),
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("192.0.2.0/24"),
		netip.MustParsePrefix("192.88.99.0/24"), // 6to4 relays.
		netip.MustParsePrefix("192.168.0.0/16"),
		netip.MustParsePrefix("198.18.0.0/15"),
		netip.MustParsePrefix("198.51.100.0/24"),
		netip.MustParsePrefix("203.0.113.0/24"),
		netip.MustParsePrefix("224.0.0.0/3"), // Multicast, reserved and broadcast.
		netip.MustParsePrefix("2001::/23"),   // With Teredo.
		netip.MustParsePrefix("2001:db8::/32"),
		netip.MustParsePrefix("2002::/16"), // 6to4.
		netip.MustParsePrefix("3fff::/20"),
	}
)

// open tells whether a job may be connected to an address, which is unmapped and has no zone.
func (n *Network) open(address netip.Addr, own []net.Addr) bool {
	if nat64.Contains(address) {
		// To list the translator is not to list the private addresses behind it.
		return n.Listed.has(address) && n.open(netip.AddrFrom4([4]byte(address.AsSlice()[12:])), own)
	}
	isOwn := func(a net.Addr) bool {
		assigned, ok := a.(*net.IPNet)
		return ok && assigned.IP.Equal(address.AsSlice())
	}
	public := (address.Is4() || globalIPv6.Contains(address)) && !special.has(address)
	return n.Listed.has(address) || public && !slices.ContainsFunc(own, isOwn)
}
