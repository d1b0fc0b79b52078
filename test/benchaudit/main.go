//go:build linux

// Command benchaudit fills a new installation with executions, then measures its audit trail: each
// kind of query, the report, the console's pages, export, verification, and the bytes stored. It
// checks what it counts.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/test/benchsite"
)

var (
	binary  = flag.String("sandq", "bin/sandq", "the `binary` to measure")
	jobs    = flag.Int("jobs", 1_000_000, "number of executions to store")
	samples = flag.Int("samples", 20, "how often each kind of query is timed")
	proofs  = flag.Bool("proofs", true, "also time export and verification")
)

type bench struct {
	*benchsite.Site
	sql *pgx.Conn
}

func main() {
	flag.Parse()
	if err := measure(); err != nil {
		fmt.Fprintln(os.Stderr, "benchaudit:", err)
		os.Exit(1)
	}
}

func measure() error {
	if *jobs < runs || *samples < 1 {
		return fmt.Errorf("-jobs must be %d or more, and -samples 1 or more", runs)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return benchsite.With(ctx, *binary, func(s *benchsite.Site) error {
		conn, err := pgx.Connect(ctx, s.DatabaseURL)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		b := &bench{s, conn}
		for _, part := range []func(context.Context) error{b.fill, b.awaitIndex, b.storage, b.queries, b.report, b.console, b.exports} {
			if err := part(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}
