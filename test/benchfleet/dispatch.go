//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/test/benchsite"
)

// Each backlog is timed over the same jobs, so the small one is just large enough to hold them.
const (
	warmUpJobs   = 20_000
	timedJobs    = 60_000
	smallBacklog = 100_000
)

// pretend gives the outcome that a numbered job would have, and executes nothing.
func pretend(_ context.Context, _ *fleetv1.Assignment, spec *fleetv1.Spec) (*fleetv1.Outcome, error) {
	code := spec.GetCode().GetInline()
	printed := slices.Concat(code[len("print("):len(code)-len(")")], []byte("\n"))
	return &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Stdout: &fleetv1.Content{Inline: printed, Size: int64(len(printed))}}, nil
}

func throughput(ctx context.Context) error {
	fmt.Printf("A batch of %d on %d workers that execute nothing, from first job sent to last result read (target: 5,000 jobs/s)\n", *jobs, *workers)
	return withSite(ctx, func(s *site) error {
		if err := s.SimulateWorkers(ctx, *workers, []string{"python"}, pretend); err != nil {
			return err
		}
		before := s.gauge(0)
		used, err := checkFirst(*jobs, s.RunBatch(ctx, sequence(*jobs)))
		if err != nil {
			return err
		}
		fmt.Printf("  %s; %d workers were given jobs\n", s.gauge(*jobs).since(before), used)
		return nil
	})
}

func backlogs(ctx context.Context) error {
	fmt.Printf("Dispatch of %d jobs from a stored backlog to %d such workers (target: under 20%% slower, in no more memory)\n", timedJobs, *workers)
	var costs [2]cost
	for i, size := range []int{smallBacklog, max(*backlog, smallBacklog)} {
		err := withSite(ctx, func(s *site) (err error) {
			if costs[i], err = s.dispatch(ctx, size); err != nil {
				return err
			}
			peak, err := benchsite.PeakMemoryMiB(s.Scheduler)
			fmt.Printf("  backlog %7d: %s; the scheduler's peak resident memory %.0f MiB\n", size, costs[i], peak)
			return err
		})
		if err != nil {
			return err
		}
	}
	fmt.Printf("  the large backlog changes the rate by %+.0f%%\n", 100*(costs[1].rate()/costs[0].rate()-1))
	return nil
}

func (s *site) dispatch(ctx context.Context, size int) (cost, error) {
	id, err := s.load(ctx, sequence(size))
	if err == nil {
		err = s.SimulateWorkers(ctx, *workers, []string{"python"}, pretend)
	}
	if err != nil {
		return cost{}, err
	}
	before, err := s.awaitFinished(ctx, id, warmUpJobs)
	if err != nil {
		return cost{}, err
	}
	after, err := s.awaitFinished(ctx, id, before.jobs+timedJobs)
	if err != nil {
		return cost{}, err
	}
	_, err = checkFirst(after.jobs, s.Results(ctx, id, sandqv1.Order_BY_POSITION))
	return after.since(before), err
}

func (s *site) awaitFinished(ctx context.Context, id string, n int) (reading, error) {
	var batch *sandqv1.Batch
	err := benchsite.Until(ctx, func() (_ bool, err error) {
		batch, err = s.GetBatch(ctx, id)
		return int(batch.GetFinished()) >= min(n, int(batch.GetSize())), err
	})
	return s.gauge(int(batch.GetFinished())), err
}
