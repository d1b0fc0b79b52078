package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
	"github.com/sandq-dev/sandq/worker"
)

const (
	defaultGRPC = "127.0.0.1:7470"
	defaultHTTP = "127.0.0.1:7480"
)

var errNoDatabase = errors.New("no database: set --database-url or SANDQ_DATABASE_URL, as in postgres://sandq:PASSWORD@HOST/sandq")

func databaseFlag(flags *pflag.FlagSet) *string {
	return flags.String("database-url", "", "`URL` of the Postgres database")
}

func keyringFlag(flags *pflag.FlagSet) *string {
	return flags.String("keyring", "/etc/sandq/keyring.json", "`file` that holds the service's own keys")
}

func listenFlags(flags *pflag.FlagSet) (grpc, http *string) {
	return flags.String("grpc-listen", defaultGRPC, "`address` for gRPC, in plaintext; port 0 picks a free one"),
		flags.String("http-listen", defaultHTTP, "`address` for HTTP, in plaintext; port 0 picks a free one")
}

// The names differ from those of a job's limits, or one variable would set both.
func shareFlags(flags *pflag.FlagSet) *worker.Share {
	share := &worker.Share{}
	flags.IntVar(&share.CPUs, "worker-cpus", 0, "processors to give to jobs (default: all that this process may use)")
	flags.IntVar(&share.MemoryMB, "worker-memory-mb", 0, "memory to give to jobs, in MiB (default: all but an eighth, or all but 512)")
	flags.IntVar(&share.DiskMB, "worker-disk-mb", 0, "disk to give to jobs, in MiB (default: three quarters of what is free)")
	runtimeFlags(flags, share)
	flags.StringToStringVar(&share.Labels, "worker-labels", nil, "labels that jobs may choose this worker by: `NAME=VALUE,...`")
	return share
}

func runtimeFlags(flags *pflag.FlagSet, share *worker.Share) {
	flags.StringVar(&share.Runtimes, "runtimes", "", "YAML `file` that adds, changes or disables runtimes")
	flags.StringVar(&share.DiskDir, "worker-disk-dir", "",
		"`folder` on the disk that holds jobs' large folders (default: "+worker.DefaultDiskDir+" if it can be written, or else $TMPDIR)")
	flags.StringVar(&share.CacheDir, "worker-cache-dir", "",
		"`folder` for images and prepared toolchains (default: /var/cache/sandq for root, or else ~/.cache/sandq)")
}

// busFlag returns the function that connects, once flags are parsed.
func busFlag(flags *pflag.FlagSet) func(*slog.Logger) (*bus.Bus, error) {
	url := flags.String("nats-url", "nats://127.0.0.1:4222", "`URL` of the NATS server, or several with commas between")
	return func(log *slog.Logger) (*bus.Bus, error) {
		b, err := bus.Connect(*url, log)
		if err != nil {
			return nil, fmt.Errorf("%w; check --nats-url", err)
		}
		return b, nil
	}
}

// A backend is what gateways and schedulers both stand on.
type backend struct {
	keys  *keyring.Keyring
	store *store.Store
	bus   *bus.Bus
}

// backendFlags returns the function that connects, once flags are parsed.
func backendFlags(flags *pflag.FlagSet) func(context.Context, *slog.Logger) (backend, error) {
	databaseURL, keyringPath, connect := databaseFlag(flags), keyringFlag(flags), busFlag(flags)
	return func(ctx context.Context, log *slog.Logger) (b backend, err error) {
		if *databaseURL == "" {
			return backend{}, errNoDatabase
		}
		if b.keys, err = keyring.Load(*keyringPath); err != nil {
			return backend{}, err
		}
		if b.store, err = store.Open(ctx, *databaseURL, b.keys); err != nil {
			return backend{}, err
		}
		if b.bus, err = connect(log); err != nil {
			b.store.Close()
			return backend{}, err
		}
		return b, nil
	}
}

func (b backend) close() {
	b.bus.Close()
	b.store.Close()
}
