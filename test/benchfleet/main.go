//go:build linux

// Command benchfleet measures how a fleet shares and scales. Each part gets a new Postgres and NATS,
// with a gateway and a scheduler as processes of their own, and checks every result that it counts.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

var (
	binary  = flag.String("sandq", "bin/sandq", "the `binary` to measure")
	only    = flag.String("only", "", "measure only this `part`: latency, throughput, backlog, long or sessions")
	jobs    = flag.Int("jobs", 100_000, "size of the batch, for latency and throughput")
	backlog = flag.Int("backlog", 1_000_000, "size of the large backlog")
	workers = flag.Int("workers", 200, "number of simulated workers")
)

func main() {
	flag.Parse()
	if err := measure(); err != nil {
		fmt.Fprintln(os.Stderr, "benchfleet:", err)
		os.Exit(1)
	}
}

func measure() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var names []string
	for _, part := range []struct {
		name string
		run  func(context.Context) error
	}{{"latency", latency}, {"throughput", throughput}, {"backlog", backlogs}, {"long", longJobs}, {"sessions", sessions}} {
		if *only != "" && *only != part.name {
			names = append(names, part.name)
		} else if err := part.run(ctx); err != nil || *only != "" {
			return err
		}
	}
	if *only != "" {
		return errors.New("-only takes one of " + strings.Join(names, ", "))
	}
	return nil
}
