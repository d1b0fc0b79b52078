// Package gateways owns how clients and workers reach a fleet's gateways, given as HOST:PORT
// addresses with commas between.
package gateways

import (
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/sandq-dev/sandq/internal/trust"
)

// A gateway that has lost Postgres still takes connections. Taking turns sends the repeat of a call
// that it failed to another.
const takeTurns = `{"loadBalancingConfig": [{"round_robin": {}}]}`

// Dial returns a connection whose calls take turns among the gateways that answer. It connects at
// its first call.
func Dial(addresses string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	var endpoints []resolver.Endpoint
	for _, address := range split(addresses) {
		if _, _, err := net.SplitHostPort(address); err != nil || strings.Contains(address, "/") {
			return nil, fmt.Errorf("address %q: give the gateway's gRPC address as HOST:PORT", address)
		}
		// Each has to show a certificate for its own name.
		endpoints = append(endpoints, resolver.Endpoint{Addresses: []resolver.Address{{Addr: address, ServerName: address}}})
	}
	target := endpoints[0].Addresses[0].Addr
	if len(endpoints) > 1 {
		list := manual.NewBuilderWithScheme("gateways")
		list.InitialState(resolver.State{Endpoints: endpoints})
		target, options = list.Scheme()+":///"+target, append(options, grpc.WithResolvers(list))
	}
	return grpc.NewClient(target, append(options,
		// Its look-up of TXT records can hold up the first call for seconds.
		grpc.WithDisableServiceConfig(),
		grpc.WithDefaultServiceConfig(takeTurns),
		// Otherwise a wait on a gateway that vanished without a word would never end.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 10 * time.Second}))...)
}

// Transport chooses TLS, unless plaintext is asked for, or every address is loopback and nothing
// says whom to trust.
func Transport(addresses string, config *tls.Config, plaintext bool) grpc.DialOption {
	if plaintext || config == nil && Loopback(addresses) {
		return grpc.WithTransportCredentials(insecure.NewCredentials())
	}
	return grpc.WithTransportCredentials(credentials.NewTLS(config))
}

// Loopback tells whether every address is on this machine's loopback interface.
func Loopback(addresses string) bool {
	for _, address := range split(addresses) {
		if host, _, _ := net.SplitHostPort(address); !trust.Loopback(host) {
			return false
		}
	}
	return true
}

func split(addresses string) []string {
	all := strings.Split(addresses, ",")
	for i := range all {
		all[i] = strings.TrimSpace(all[i])
	}
	return all
}
