package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/internal/monitor"
	"github.com/sandq-dev/sandq/internal/tracing"
	"github.com/sandq-dev/sandq/internal/trust"
)

// logFlags gives the way to make a server's log.
func logFlags(cmd *cobra.Command, level slog.Level) func(io.Writer) *slog.Logger {
	cmd.Flags().TextVar(&level, "log-level", level, "least `level` to log: debug, info, warn or error")
	asJSON := cmd.Flags().Bool("log-json", false, "log one JSON object a line, and not key=value pairs")
	return func(w io.Writer) *slog.Logger {
		options := &slog.HandlerOptions{Level: level}
		if *asJSON {
			return slog.New(slog.NewJSONHandler(w, options))
		}
		return slog.New(slog.NewTextHandler(w, options))
	}
}

// reportExpiry offers, as a metric, when the certificate that config shows runs out.
func reportExpiry(config *tls.Config) {
	promauto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sandq_certificate_expiry_timestamp_seconds", Help: "When the certificate that callers are shown expires.",
	}, func() float64 {
		certificate, _ := config.GetCertificate(nil) // That of trust.Server never fails.
		return float64(certificate.Leaf.NotAfter.Unix())
	})
}

// monitorFlags gives the way to serve a server's metrics and readiness, and to export its traces.
// It is ready at most until ctx ends.
func monitorFlags(cmd *cobra.Command) func(context.Context, *slog.Logger) (stop func(), err error) {
	flags := cmd.Flags()
	address := flags.String("monitor-listen", "", "`address` at which to serve /metrics, /readyz and /livez, without a key")
	certFile := flags.String("monitor-tls-cert", "", "PEM `file` with the certificate for that address")
	keyFile := flags.String("monitor-tls-key", "", "PEM `file` with that certificate's key")
	plaintext := flags.Bool("monitor-plaintext", false, "serve that address without TLS, even if it is not loopback")

	listen := func(log *slog.Logger) (net.Listener, error) {
		if (*certFile == "") != (*keyFile == "") {
			return nil, errors.New("give both --monitor-tls-cert and --monitor-tls-key")
		}
		if *certFile != "" {
			config, err := trust.Server(*certFile, *keyFile, log)
			if err != nil {
				return nil, err
			}
			return tls.Listen("tcp", *address, config)
		}
		if host, _, err := net.SplitHostPort(*address); err == nil && !trust.Loopback(host) && !*plaintext {
			return nil, errors.New("it is not loopback: give --monitor-tls-cert and --monitor-tls-key, or --monitor-plaintext")
		}
		return net.Listen("tcp", *address)
	}
	return func(ctx context.Context, log *slog.Logger) (func(), error) {
		flush, err := tracing.Export(ctx, "sandq-"+cmd.Name(), log)
		if err != nil || *address == "" {
			return flush, err
		}
		listener, err := listen(log)
		if err != nil {
			return nil, fmt.Errorf("--monitor-listen %s: %w", *address, err)
		}
		log.Info("serving metrics", "address", listener.Addr().String())
		server := &http.Server{Handler: monitor.Handler(ctx), ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug)}
		go func() { _ = server.Serve(listener) }() // It ends with Close.
		return func() {
			flush()
			_ = server.Close() // Nothing is lost with a scrape.
		}, nil
	}
}
