//go:build linux

package benchsite

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/sandq-dev/sandq/internal/bus"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker"
)

// SimulateWorkers starts real workers, each with a connection of its own, around an executor.
func (s *Site) SimulateWorkers(ctx context.Context, count int, languages []string,
	pretend func(context.Context, *fleetv1.Assignment, *fleetv1.Spec) (*fleetv1.Outcome, error),
) error {
	var runtimes []*fleetv1.Runtime
	for _, name := range languages {
		runtimes = append(runtimes, &fleetv1.Runtime{Name: name})
	}
	quiet := slog.New(slog.DiscardHandler)
	var stops []func()
	s.undo = append(s.undo, func() error {
		var stopping sync.WaitGroup
		for _, stop := range stops {
			stopping.Go(stop)
		}
		stopping.Wait()
		return nil
	})
	for i := range count {
		b, err := bus.Connect(s.nats.URL(), quiet)
		if err != nil {
			return err
		}
		offer := &fleetv1.Offer{Name: fmt.Sprint("simulated-", i), Cpus: 4, MemoryMb: 8192, Runtimes: runtimes}
		w, err := worker.Start(worker.Config{Bus: b, Offer: offer, Execute: pretend, Logger: quiet})
		if err != nil {
			b.Close()
			return err
		}
		stops = append(stops, func() {
			defer b.Close()
			grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			defer cancel()
			w.Stop(grace)
		})
	}
	_, err := s.AwaitFleet(ctx, func(fleet []*sandqv1.Worker) bool { return len(fleet) == count })
	return err
}
