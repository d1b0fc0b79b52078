package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sandq-dev/sandq/gateway"
	"github.com/sandq-dev/sandq/internal/trust"
)

func listenFlags(flags *pflag.FlagSet) (grpc, http *string) {
	return flags.String("grpc-listen", defaultGRPC, "`address` for gRPC; port 0 picks a free one"),
		flags.String("http-listen", defaultHTTP, "`address` for HTTP; port 0 picks a free one")
}

// requireLoopback refuses the addresses of listenFlags that another machine could reach.
func requireLoopback(flags *pflag.FlagSet, remedy string) error {
	for _, name := range []string{"grpc-listen", "http-listen"} {
		address := flags.Lookup(name).Value.String()
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return fmt.Errorf("--%s: %w", name, err)
		}
		if !trust.Loopback(host) {
			return fmt.Errorf("--%s %s would take API keys and code from the network unencrypted: %s", name, address, remedy)
		}
	}
	return nil
}

// withoutTLS keeps a command that has listenFlags and no certificate on loopback, unless asked.
func withoutTLS(cmd *cobra.Command) *cobra.Command {
	plaintext := plaintextFlag(cmd.Flags())
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if *plaintext {
			return nil
		}
		return requireLoopback(cmd.Flags(), "use a loopback address, or pass --plaintext on a network that you trust")
	}
	return cmd
}

// An entrance is how a gateway is reached.
type entrance struct {
	flags             *pflag.FlagSet
	grpc, http        *string
	certFile, keyFile *string
	proxies           *[]string
}

func entranceFlags(flags *pflag.FlagSet) entrance {
	e := entrance{flags: flags}
	e.grpc, e.http = listenFlags(flags)
	e.certFile = flags.String("tls-cert", "", "PEM `file` with the certificate for both ports; a renewed one is used at once")
	e.keyFile = flags.String("tls-key", "", "PEM `file` with that certificate's key")
	e.proxies = flags.StringSlice("trusted-proxies", nil, "`networks` or addresses of balancers whose X-Forwarded-For and X-Forwarded-Proto are believed")
	return e
}

// tls is nil for a gateway that may serve in plaintext.
func (e entrance) tls(plaintext bool, log *slog.Logger) (*tls.Config, error) {
	switch {
	case (*e.certFile == "") != (*e.keyFile == ""):
		return nil, errors.New("give both --tls-cert and --tls-key")
	case *e.certFile != "":
		config, err := trust.Server(*e.certFile, *e.keyFile, log)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		reportExpiry(config)
		return config, nil
	case plaintext:
		return nil, nil
	}
	return nil, requireLoopback(e.flags,
		"give --tls-cert and --tls-key, which `sandq credentials server` makes, or pass --plaintext on a network that you trust")
}

func (e entrance) listen(config *tls.Config) (grpc, http net.Listener, err error) {
	if grpc, err = net.Listen("tcp", *e.grpc); err != nil {
		return nil, nil, fmt.Errorf("--grpc-listen: %w", err)
	}
	if http, err = net.Listen("tcp", *e.http); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("--http-listen: %w", err), grpc.Close())
	}
	if config == nil {
		return grpc, http, nil
	}
	return tls.NewListener(grpc, config), tls.NewListener(http, config), nil
}

func (e entrance) trusted() (proxies gateway.Proxies, err error) {
	for _, text := range *e.proxies {
		network, err := netip.ParsePrefix(text)
		if address, alone := netip.ParseAddr(text); alone == nil {
			network, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--trusted-proxies: %q is not an IP address or a network such as 10.0.0.0/24", text)
		}
		proxies = append(proxies, network)
	}
	return proxies, nil
}
