//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	calls = 200
	// Between calls the batch takes the processors back, as it would between an agent's.
	thinkTime = 10 * time.Millisecond
)

func latency(ctx context.Context) error {
	fmt.Printf("A one-line job on a real worker, %d calls each (target: a median under 25 ms)\n", calls)
	return withSite(ctx, func(s *site) error {
		if _, _, err := s.Start(ctx, `msg=(ready)`, "worker", "--gateway="+s.Address, "--drain-grace=1s"); err != nil {
			return err
		}
		created, err := s.API().CreateTenant(ctx, &sandqv1.CreateTenantRequest{Name: "other"})
		if err != nil {
			return err
		}
		other, err := s.Connect(created.GetAdminKey().GetSecret())
		if err != nil {
			return err
		}
		if err := timeCalls(ctx, other, "idle"); err != nil {
			return err
		}
		if err := s.behindABatch(ctx, other); err != nil {
			return err
		}
		return s.behindLongJobs(ctx, other)
	})
}

func (s *site) behindABatch(ctx context.Context, other *client.Client) error {
	id, err := s.load(ctx, sequence(*jobs))
	if err != nil {
		return err
	}
	err = errors.Join(
		timeCalls(ctx, other, fmt.Sprintf("behind another tenant's batch of %d", *jobs)),
		timeCalls(ctx, s.Client, fmt.Sprintf("behind its own tenant's batch of %d", *jobs)))
	if err != nil {
		return err
	}
	if _, err := s.CancelBatch(ctx, id); err != nil {
		return err
	}
	ran, cancelled := 0, 0
	for e, err := range s.Results(ctx, id, sandqv1.Order_BY_POSITION) {
		if e.GetState() == sandqv1.State_CANCELLED {
			cancelled++
			continue
		}
		if err == nil {
			err = check(e, ran+cancelled)
		}
		if ran++; err != nil {
			return err
		}
	}
	if ran < calls || cancelled == 0 || ran+cancelled != *jobs {
		return fmt.Errorf("the batch did not run throughout: %d of its jobs ran, and %d were left", ran, cancelled)
	}
	fmt.Printf("  (%d of the batch's jobs ran meanwhile, and the rest were cancelled)\n", ran)
	return nil
}

func (s *site) behindLongJobs(ctx context.Context, other *client.Client) error {
	fleet, err := s.AwaitFleet(ctx, func(fleet []*sandqv1.Worker) bool { return len(fleet) == 1 && fleet[0].GetRunningJobs() == 0 })
	if err != nil {
		return err
	}
	cpus := fleet[0].GetCpus()
	spin := &sandqv1.Job{Language: "python", Code: "while True: pass", Limits: &sandqv1.Limits{WallSeconds: 600, MemoryMb: 64}}
	id, err := s.load(ctx, client.Jobs(slices.Repeat([]*sandqv1.Job{spin}, 2*int(cpus))...))
	if err != nil {
		return err
	}
	if _, err := s.AwaitFleet(ctx, func(fleet []*sandqv1.Worker) bool { return len(fleet) == 1 && fleet[0].GetCpusInUse() == cpus }); err != nil {
		return err
	}
	if err := timeCalls(ctx, other, "with an endless loop on every core"); err != nil {
		return err
	}
	batch, err := s.GetBatch(ctx, id)
	if batch.GetFinished() > 0 {
		return fmt.Errorf("an endless loop ended: %v", batch.GetStates())
	}
	return err
}

func timeCalls(ctx context.Context, c *client.Client, what string) error {
	return timeEach(what, func(i int) error {
		e, err := c.Run(ctx, numbered(i))
		return cmp.Or(err, check(e, i))
	}, nil)
}

// timeEach prints how long do takes. after, if set, follows it off the clock.
func timeEach(what string, do, after func(i int) error) error {
	times := make([]time.Duration, calls)
	for i := range times {
		time.Sleep(thinkTime)
		began := time.Now()
		err := do(i)
		if times[i] = time.Since(began); err == nil && after != nil {
			err = after(i)
		}
		if err != nil {
			return err
		}
	}
	slices.Sort(times)
	fmt.Printf("  %-44s median %5.1f ms   p90 %5.1f ms   p99 %5.1f ms\n", what,
		times[calls/2].Seconds()*1e3, times[calls*90/100].Seconds()*1e3, times[calls*99/100].Seconds()*1e3)
	return nil
}
