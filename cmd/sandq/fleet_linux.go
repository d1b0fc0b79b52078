package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/gateway"
	"github.com/sandq-dev/sandq/internal/cli"
	"github.com/sandq-dev/sandq/internal/gateways"
	"github.com/sandq-dev/sandq/scheduler"
	"github.com/sandq-dev/sandq/worker"
)

func gatewayCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "gateway", Short: "Serve the API over gRPC and HTTP", Args: cobra.NoArgs}
	b, way := backendFlags(cmd.Flags()), entranceFlags(cmd.Flags())
	return server(cmd, slog.LevelInfo, func(ctx context.Context, log *slog.Logger) error {
		secure, tlsErr := way.tls(*b.link.plaintext, log)
		proxies, proxiesErr := way.trusted()
		if err := errors.Join(tlsErr, proxiesErr); err != nil {
			return err
		}
		if err := b.open(ctx, log); err != nil {
			return err
		}
		defer b.close()
		grpcListener, httpListener, err := way.listen(secure)
		if err != nil {
			return err
		}
		log.Info("serving", "tls", secure != nil, "grpc", grpcListener.Addr(), "http", httpListener.Addr())
		announceReady(log)
		config := gateway.Config{Store: b.store, Bus: b.bus, Keys: b.keys, Logger: log, Muster: scheduler.FleetPatience.Muster, Proxies: proxies}
		return gateway.New(config).Serve(ctx, grpcListener, httpListener)
	})
}

func schedulerCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "scheduler", Short: "Assign jobs to workers and record their results, or stand by to", Args: cobra.NoArgs}
	b := backendFlags(cmd.Flags())
	lastSeal := cmd.Flags().String("last-seal", "", "`file` that keeps the last seal, by which a restored database is noticed (default: the keyring's name and .last-seal)")
	return server(cmd, slog.LevelInfo, func(ctx context.Context, log *slog.Logger) error {
		if err := b.open(ctx, log); err != nil {
			return err
		}
		defer b.close()
		announceReady(log)
		scheduler.Run(ctx, scheduler.Config{
			Store: b.store, Bus: b.bus, Keys: b.keys, Logger: log, Patience: scheduler.FleetPatience, ID: uuid.New(),
			LastSeal: cmp.Or(*lastSeal, *b.keyring+".last-seal"),
		})
		return nil
	})
}

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "worker", Short: "Run jobs in sandboxes on this machine", Args: cobra.NoArgs}
	flags := cmd.Flags()
	way, share := linkFlags(flags, caFlag(flags)), shareFlags(flags)
	chosenName := flags.String("worker-name", "", "`name` to go by in executions and the audit trail (default: that of its credentials, or else the host's)")
	gatewayAddress := flags.String("gateway", defaultGRPC, "gRPC `address` of a gateway, or several with commas between, for large files and output")
	grace := flags.Duration("drain-grace", time.Minute, "how long a drain waits for running jobs that can be repeated")
	return server(cmd, slog.LevelInfo, func(ctx context.Context, log *slog.Logger) (err error) {
		b, err := way.dial(log)
		if err != nil {
			return err
		}
		defer b.Close()
		host, _ := os.Hostname() // Without one, the worker asks for a name.
		name := cmp.Or(*chosenName, b.WorkerName(), host)
		if own := b.WorkerName(); own != "" && name != own {
			return fmt.Errorf("these NATS credentials are those of %s: leave --worker-name out, or make others with `sandq credentials worker`", own)
		}
		secure, err := cli.Trusting(*way.ca)
		if err != nil {
			return err
		}
		share.ImageWait = 5 * time.Second
		sandboxes, err := worker.OpenSandboxes(*share, *gatewayAddress, log, gateways.Transport(*gatewayAddress, secure, *way.plaintext))
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, sandboxes.Close()) }()
		config := sandboxes.Config(b, name)
		w, err := worker.Start(config)
		if err != nil {
			return err
		}
		offer := config.Offer
		log.Info("ready", "name", name, "cpus", offer.GetCpus(), "memory_mb", offer.GetMemoryMb(), "disk_mb", offer.GetDiskMb(), "languages", languages(offer))
		announceReady(log)
		select {
		case <-ctx.Done():
		case <-w.Leaving():
		}

		defer onSecondSignal(ctx, w.Abort)()
		log.Info("draining; a second signal stops running jobs now", "grace", *grace)
		draining, cancel := context.WithTimeout(context.Background(), *grace)
		defer cancel()
		w.Stop(draining)
		return w.Err()
	})
}

// onSecondSignal calls impatient at the next signal after the one that ends ctx, until stop.
func onSecondSignal(ctx context.Context, impatient func()) (stop func()) {
	watching, stop := context.WithCancel(context.Background())
	go func() {
		select {
		case <-ctx.Done():
		case <-watching.Done():
			return
		}
		second, release := signal.NotifyContext(watching, stopSignals()...)
		defer release()
		if <-second.Done(); watching.Err() == nil {
			impatient()
		}
	}()
	return stop
}
