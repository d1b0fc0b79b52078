package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
)

func plaintextFlag(flags *pflag.FlagSet) *bool {
	return flags.Bool("plaintext", false, "allow connections without TLS off loopback, where others can read keys and code")
}

func caFlag(flags *pflag.FlagSet) *string {
	return flags.String("tls-ca", "", "PEM `file` of the authorities that vouch for the fleet's servers (default: the system's)")
}

// A database is the way to Postgres.
type database struct{ url, ca *string }

func databaseFlags(flags *pflag.FlagSet) database {
	return database{flags.String("database-url", "", "`URL` of the Postgres database"), caFlag(flags)}
}

// use calls connect, and says what to do if that fails for want of TLS.
func (d database) use(connect func(url string) error) error {
	if *d.url == "" {
		return errors.New("no database: set --database-url or SANDQ_DATABASE_URL, as in postgres://sandq:PASSWORD@HOST/sandq")
	}
	// This is the driver's default for the URL's sslrootcert.
	if *d.ca != "" {
		if err := os.Setenv("PGSSLROOTCERT", *d.ca); err != nil {
			return err
		}
	}
	err := connect(*d.url)
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return fmt.Errorf("%w; --tls-ca must name the authority of Postgres's certificate, and --database-url one of that certificate's hosts", err)
	}
	if err != nil && strings.Contains(err.Error(), "server refused TLS") { // The driver has no type for it.
		return fmt.Errorf("%w; turn ssl on in Postgres, or add sslmode=disable to the URL on a network that you trust", err)
	}
	return err
}

func (d database) open(ctx context.Context, keys *keyring.Keyring) (db *store.Store, err error) {
	err = d.use(func(url string) error {
		db, err = store.Open(ctx, url, keys)
		return err
	})
	return db, err
}

// A link is the way to NATS.
type link struct {
	url, credentials, ca *string
	plaintext            *bool
}

func linkFlags(flags *pflag.FlagSet, ca *string) link {
	return link{
		url:         flags.String("nats-url", "nats://127.0.0.1:4222", "`URL` of the NATS server, or several with commas between"),
		credentials: flags.String("nats-credentials", "", "NATS credentials `file`, such as \"sandq credentials\" writes"),
		ca:          ca,
		plaintext:   plaintextFlag(flags),
	}
}

func (l link) dial(log *slog.Logger) (*bus.Bus, error) {
	return bus.Dial(bus.Access{URL: *l.url, Credentials: *l.credentials, CA: *l.ca, Plaintext: *l.plaintext}, log)
}

// A backend is what gateways and schedulers both stand on.
type backend struct {
	database database
	link     link
	keyring  *string

	keys  *keyring.Keyring
	store *store.Store
	bus   *bus.Bus
}

func backendFlags(flags *pflag.FlagSet) *backend {
	d := databaseFlags(flags)
	return &backend{database: d, link: linkFlags(flags, d.ca), keyring: keyringFlag(flags)}
}

func (b *backend) open(ctx context.Context, log *slog.Logger) (err error) {
	if b.keys, err = keyring.Load(*b.keyring); err != nil {
		return err
	}
	if b.store, err = b.database.open(ctx, b.keys); err != nil {
		return err
	}
	if b.bus, err = b.link.dial(log); err != nil {
		b.store.Close()
		return err
	}
	if name := b.bus.WorkerName(); name != "" {
		b.close()
		return fmt.Errorf("--nats-credentials has those of the worker %s: make a server's with `sandq credentials server`", name)
	}
	return nil
}

func (b *backend) close() {
	b.bus.Close()
	b.store.Close()
}
