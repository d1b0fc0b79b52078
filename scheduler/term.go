package scheduler

import (
	"context"
	"time"

	"github.com/sandq-dev/sandq/internal/store"
	"github.com/sandq-dev/sandq/scheduler/plan"
)

const (
	eventBuffer = 256
	// What nobody is waiting for is committed after this long, or with this many results.
	lingerTime  = 10 * time.Millisecond
	lingerCount = 64
	// How often the lease is renewed, and Postgres asked for what lost notices would have said.
	surveyInterval = 500 * time.Millisecond
)

// A term is one spell as the leader. A single goroutine handles its events and makes its commits,
// so whatever arrives during one commit forms the group for the next.
type term struct {
	Config
	lease  *store.Lease
	plan   *plan.Plan
	events chan event
	// urgent says that the next step should not linger.
	urgent bool
	// unheeded is the last complaint about a heartbeat, which would otherwise repeat with each.
	unheeded string
}

// An event is something to do on the term's goroutine.
type event func(context.Context) error

func (t *term) serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if err := t.listen(ctx); err != nil {
		return err
	}
	// After listening, so that no job slips between the two. Before any event, so that the plan
	// knows what has been cancelled by the time a worker reports it.
	if err := t.survey(ctx); err != nil {
		return err
	}
	surveys := time.NewTicker(surveyInterval)
	defer surveys.Stop()

	var linger <-chan time.Time
	for {
		var err error
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-linger:
			t.urgent = true
		case <-surveys.C:
			err = t.survey(ctx)
		case handle := <-t.events:
			err = handle(ctx)
		}
		for waiting := len(t.events); waiting > 0 && err == nil; waiting-- {
			err = (<-t.events)(ctx)
		}
		switch {
		case err != nil:
			return err
		case t.urgent || t.plan.Ended() >= lingerCount:
			linger, t.urgent = nil, false
			again, err := t.step(ctx)
			if err != nil {
				return err
			}
			if again {
				linger = time.After(0)
			}
		case linger == nil:
			linger = time.After(lingerTime)
		}
	}
}

func (t *term) survey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	survey, err := t.lease.Renew(ctx, t.plan.Sightings(time.Now()), t.plan.Charged())
	if err != nil {
		return err
	}
	for tenant, quota := range survey.Quotas {
		t.plan.Allow(tenant, quota)
	}
	t.plan.Surveyed(survey.Fronts...)
	t.plan.Called(survey.Calls...)
	t.plan.Cleared(survey.Cleared)
	for _, worker := range survey.Drains {
		t.plan.Drain(worker) // The answer to its next heartbeat tells it.
	}
	for _, worker := range t.plan.Cancel(survey.Cancelled) {
		t.Bus.Direct(worker, t.plan.Directive(worker))
	}
	return nil
}

// step commits what the plan proposes and then announces it. A commit can leave more to do, such
// as a job to place again, and again says to look.
func (t *term) step(ctx context.Context) (again bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if reads := t.plan.Wanted(); len(reads) > 0 {
		jobs, err := t.lease.Waiting(ctx, reads)
		if err != nil {
			return false, err
		}
		for i, read := range reads {
			t.plan.Refill(read, jobs[i])
		}
	}
	if turns := t.plan.WantedTurns(); len(turns) > 0 {
		if err := t.lease.ReadTurns(ctx, turns); err != nil {
			return false, err
		}
		t.plan.TakeTurns(turns)
	}
	step := t.plan.Next(time.Now())
	if step.Empty() {
		return len(t.plan.Wanted()) > 0, nil
	}
	if err := t.lease.Commit(ctx, step); err != nil {
		return false, err
	}
	t.plan.Committed()
	t.announce(step)
	return t.plan.Backlogged(), nil
}
