package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/tap"
)

// Proxies are the networks of the balancers whose X-Forwarded-For and X-Forwarded-Proto are believed.
// They are applied as a request comes in, so that nothing further on reads a header.
type Proxies []netip.Prefix

func (p Proxies) has(address netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(address.Unmap().WithZone("")) })
}

// caller walks back through the addresses that proxies have appended. What comes before the first
// that is not a proxy's was written by the caller.
func (p Proxies) caller(from netip.Addr, forwarded []string) netip.AddrPort {
	for _, hop := range slices.Backward(strings.Split(strings.Join(forwarded, ","), ",")) {
		hop = strings.TrimSpace(hop)
		next, err := netip.ParseAddr(hop)
		if withPort, portErr := netip.ParseAddrPort(hop); portErr == nil {
			next, err = withPort.Addr(), nil
		}
		if err != nil || !p.has(from) {
			break
		}
		from = next.Unmap().WithZone("")
	}
	return netip.AddrPortFrom(from, 0)
}

// before gives next the caller's RemoteAddr, and a TLS that is not nil if the caller used https.
func (p Proxies) before(next http.Handler) http.Handler {
	if len(p) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if from, err := netip.ParseAddrPort(r.RemoteAddr); err == nil && p.has(from.Addr()) {
			r = r.WithContext(r.Context())
			r.RemoteAddr = p.caller(from.Addr(), r.Header.Values("X-Forwarded-For")).String()
			if scheme, _, _ := strings.Cut(r.Header.Get("X-Forwarded-Proto"), ","); r.TLS == nil && strings.EqualFold(scheme, "https") {
				r.TLS = &tls.ConnectionState{}
			}
		}
		next.ServeHTTP(w, r)
	})
}

// tap makes the caller a gRPC call's peer.
func (p Proxies) tap(ctx context.Context, call *tap.Info) (context.Context, error) {
	if from, ok := peer.FromContext(ctx); ok && len(p) > 0 {
		if tcp, ok := from.Addr.(*net.TCPAddr); ok {
			caller := p.caller(tcp.AddrPort().Addr(), call.Header.Get("x-forwarded-for"))
			ctx = peer.NewContext(ctx, &peer.Peer{Addr: net.TCPAddrFromAddrPort(caller)})
		}
	}
	return ctx, nil
}
