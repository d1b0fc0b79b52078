package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/internal/cli"
	"github.com/sandq-dev/sandq/internal/devfile"
	"github.com/sandq-dev/sandq/internal/devstack"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const devBanner = `sandq is up, with %[1]s on %[2]d CPUs and %[3]d MiB. Its data is in %[4]s.

  SANDQ_ADDRESS=%[5]s
  SANDQ_URL=%[6]s
  SANDQ_API_KEY=%[7]s

Try one of these in another terminal, where sandq needs no set-up:

  sandq run -c 'print(6 * 7)'
  curl %[6]s/v1/executions:run -H 'Authorization: Bearer %[7]s' -d '{"language": "python", "code": "print(6 * 7)"}'

Or open the console. This link signs in once:

  %[8]s

Ctrl-C stops it.
`

func devCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev [flags] [-- COMMAND...]",
		Short: "Run all of sandq on this machine",
		Long: "Run a gateway, a scheduler and a worker, with NATS and a private Postgres.\n\n" +
			"With COMMAND, run that with SANDQ_ADDRESS, SANDQ_URL and SANDQ_API_KEY set, then shut\n" +
			"down and exit with its status.",
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	dataDir := flags.String("data-dir", "", "`folder` to keep everything in (default ~/.local/share/sandq/dev)")
	grpcAddress, httpAddress := listenFlags(flags)
	share := shareFlags(flags)
	return server(cmd, slog.LevelWarn, func(ctx context.Context, log *slog.Logger) (err error) {
		config := devstack.Config{DataDir: *dataDir, GRPCListen: *grpcAddress, HTTPListen: *httpAddress, Share: *share, Logger: log}
		if config.DataDir == "" {
			if config.DataDir, err = devstack.DefaultDataDir(); err != nil {
				return err
			}
		}
		if args := flags.Args(); len(args) > 0 {
			return devWithCommand(ctx, config, exec.Command(args[0], args[1:]...))
		}
		return devUntilStopped(ctx, config, cmd)
	})
}

func devUntilStopped(ctx context.Context, config devstack.Config, cmd *cobra.Command) (err error) {
	stack, err := devstack.Start(ctx, config)
	if err != nil {
		return err
	}
	defer onSecondSignal(ctx, stack.Abort)()
	defer func() { err = errors.Join(err, stack.Stop()) }()
	// A signal that comes now is a wish to stop, and no failure.
	link, err := stack.ConsoleLink(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	if withdraw, publishErr := devfile.Publish(stack.Server); publishErr != nil {
		config.Logger.Warn("the CLI will not find this server by itself: set the variables below", "error", publishErr)
	} else {
		defer func() { err = errors.Join(err, withdraw()) }()
	}
	fmt.Fprintf(cmd.OutOrStdout(), devBanner, languages(stack.Offer), stack.Offer.GetCpus(), stack.Offer.GetMemoryMb(),
		config.DataDir, stack.Server.Address, stack.Server.URL, stack.Server.APIKey, link)
	select {
	case <-ctx.Done():
		return nil
	case err := <-stack.Failed():
		return err
	}
}

func devWithCommand(ctx context.Context, config devstack.Config, command *exec.Cmd) error {
	if command.Err != nil {
		return command.Err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, append(stopSignals(), syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)...)
	defer signal.Stop(signals)
	stack, err := devstack.Start(ctx, config)
	if err != nil {
		return err
	}
	defer onSecondSignal(ctx, stack.Abort)()
	status, err := stack.RunCommand(command, signals)
	if err = errors.Join(err, stack.Stop()); err != nil || status == 0 {
		return err
	}
	return cli.ExitStatus(status)
}

func languages(offer *fleetv1.Offer) string {
	var names []string
	for _, runtime := range offer.GetRuntimes() {
		names = append(names, runtime.GetName())
	}
	return strings.Join(names, ", ")
}
