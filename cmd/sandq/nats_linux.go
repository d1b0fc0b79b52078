package main

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/internal/bus/embedded"
	"github.com/sandq-dev/sandq/internal/monitor"
)

func natsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "nats", Short: "Run the NATS server that is built in", Args: cobra.NoArgs,
		Long: "Run nats-server, at the version that sandq is tested with, on a configuration such as deploy/nats.conf.\n" +
			"A change to that file, to one that it includes or to its certificate takes effect within seconds.",
	}
	path := cmd.Flags().String("nats-config", "/etc/sandq/nats.conf", "nats-server's configuration `file`")
	plaintext := plaintextFlag(cmd.Flags())
	return server(cmd, slog.LevelInfo, func(ctx context.Context, log *slog.Logger) error {
		s, err := embedded.Configured(*path, *plaintext, log)
		if err != nil {
			return err
		}
		defer s.Close()
		defer monitor.Require(func(context.Context) error { return nil })() // It depends on nothing.
		announceReady(log)
		return s.Follow(ctx)
	})
}
