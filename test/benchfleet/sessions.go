//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func sessions(ctx context.Context) error {
	fmt.Printf("Sessions on a real worker, %d times each (targets: medians under 50 ms to open, and 10 ms for a call)\n", calls)
	return withSite(ctx, func(s *site) error {
		if _, _, err := s.Start(ctx, `msg=(ready)`, "worker", "--gateway="+s.Address, "--drain-grace=1s"); err != nil {
			return err
		}
		if err := s.timeSessions(ctx, "idle"); err != nil {
			return err
		}
		id, err := s.load(ctx, sequence(*jobs))
		if err != nil {
			return err
		}
		if err := s.timeSessions(ctx, "behind a batch"); err != nil {
			return err
		}
		batch, err := s.GetBatch(ctx, id)
		if int(batch.GetFinished()) == *jobs {
			return errors.New("the batch did not run throughout: give a larger -jobs")
		}
		return err
	})
}

// timeSessions counts the first call as part of opening, since only its answer shows that the interpreter is up.
func (s *site) timeSessions(ctx context.Context, load string) error {
	var id string
	count := func(code string, want int) error {
		e, err := s.Run(ctx, &sandqv1.Job{SessionId: id, Code: code})
		if err == nil && e.GetResult().GetValue() != fmt.Sprint(want) {
			err = fmt.Errorf("a call should have given %d: %v", want, e)
		}
		return err
	}
	open := func(i int) error {
		session, err := s.OpenSession(ctx, nil)
		if err != nil {
			return err
		}
		id = session.GetId()
		return count(fmt.Sprintf("n = %d; n", i), i)
	}
	end := func(int) error {
		_, err := s.CloseSession(ctx, id)
		return err
	}
	if err := timeEach("opening, with a first call, "+load, open, end); err != nil {
		return err
	}
	if err := open(0); err != nil {
		return err
	}
	return errors.Join(timeEach("a call, "+load, func(i int) error { return count("n += 1; n", i+1) }, nil), end(0))
}
