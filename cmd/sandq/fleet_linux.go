package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/gateway"
	"github.com/sandq-dev/sandq/scheduler"
	"github.com/sandq-dev/sandq/worker"
)

func gatewayCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "gateway", Short: "Serve the API over gRPC and HTTP", Args: cobra.NoArgs}
	open := backendFlags(cmd.Flags())
	grpcAddress, httpAddress := listenFlags(cmd.Flags())
	return server(cmd, slog.LevelInfo, func(ctx context.Context, log *slog.Logger) error {
		b, err := open(ctx, log)
		if err != nil {
			return err
		}
		defer b.close()
		grpcListener, err := net.Listen("tcp", *grpcAddress)
		if err != nil {
			return fmt.Errorf("--grpc-listen: %w", err)
		}
		httpListener, err := net.Listen("tcp", *httpAddress)
		if err != nil {
			return errors.Join(fmt.Errorf("--http-listen: %w", err), grpcListener.Close())
		}
		log.Info("serving", "grpc", grpcListener.Addr(), "http", httpListener.Addr())
		config := gateway.Config{Store: b.store, Bus: b.bus, Keys: b.keys, Logger: log, Muster: scheduler.FleetPatience.Muster}
		return gateway.New(config).Serve(ctx, grpcListener, httpListener)
	})
}

func schedulerCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "scheduler", Short: "Assign jobs to workers and record their results, or stand by to", Args: cobra.NoArgs}
	open := backendFlags(cmd.Flags())
	lastSeal := cmd.Flags().String("last-seal", "", "`file` that keeps the last seal, by which a restored database is noticed (default: the keyring's name and .last-seal)")
	return server(cmd, slog.LevelInfo, func(ctx context.Context, log *slog.Logger) error {
		b, err := open(ctx, log)
		if err != nil {
			return err
		}
		defer b.close()
		scheduler.Run(ctx, scheduler.Config{
			Store: b.store, Bus: b.bus, Keys: b.keys, Logger: log, Patience: scheduler.FleetPatience, ID: uuid.New(),
			LastSeal: cmp.Or(*lastSeal, cmd.Flag("keyring").Value.String()+".last-seal"),
		})
		return nil
	})
}

func workerCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "worker", Short: "Run jobs in sandboxes on this machine", Args: cobra.NoArgs}
	flags := cmd.Flags()
	connect, share := busFlag(flags), shareFlags(flags)
	host, _ := os.Hostname() // Without one, the worker asks for a name.
	name := flags.String("worker-name", host, "`name` to go by in executions and the audit trail")
	gatewayAddress := flags.String("gateway", defaultGRPC, "gRPC `address` of a gateway, or several with commas between, for large files and output")
	grace := flags.Duration("drain-grace", time.Minute, "how long a drain waits for running jobs that can be repeated")
	return server(cmd, slog.LevelInfo, func(ctx context.Context, log *slog.Logger) (err error) {
		b, err := connect(log)
		if err != nil {
			return err
		}
		defer b.Close()
		share.ImageWait = 5 * time.Second
		sandboxes, err := worker.OpenSandboxes(*share, *gatewayAddress, log)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, sandboxes.Close()) }()
		config := sandboxes.Config(b, *name)
		w, err := worker.Start(config)
		if err != nil {
			return err
		}
		offer := config.Offer
		log.Info("ready", "name", *name, "cpus", offer.GetCpus(), "memory_mb", offer.GetMemoryMb(), "disk_mb", offer.GetDiskMb(), "languages", languages(offer))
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
