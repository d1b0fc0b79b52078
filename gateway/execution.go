package gateway

import (
	"context"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	// Longer than any job runs, and short enough for a time.Duration.
	maxWaitSeconds = 1e9
	inquiryTimeout = 500 * time.Millisecond
)

func (s *service) GetExecution(ctx context.Context, request *sandqv1.GetExecutionRequest) (*sandqv1.Execution, error) {
	id, err := readID("execution", request.GetId())
	if err != nil {
		return nil, err
	}
	execution, err := s.read(ctx, id)
	if err != nil || execution.GetState() != sandqv1.State_RUNNING {
		return execution, err
	}
	worker, _, err := s.store.Holder(ctx, id)
	if worker != uuid.Nil {
		execution.Progress = s.inquire(ctx, worker, &fleetv1.Inquiry{ExecutionId: id[:]})
	}
	return execution, err
}

// inquire returns nil unless the worker answers in time, and has started the job.
func (s *service) inquire(ctx context.Context, worker uuid.UUID, inquiry *fleetv1.Inquiry) *sandqv1.Progress {
	ctx, cancel := context.WithTimeout(ctx, inquiryTimeout)
	defer cancel()
	if progress, err := s.bus.Inquire(ctx, worker, inquiry); err == nil && proto.Size(progress) > 0 {
		return progress
	}
	return nil
}

func (s *service) WaitExecution(ctx context.Context, request *sandqv1.WaitExecutionRequest) (*sandqv1.Execution, error) {
	id, err := readID("execution", request.GetId())
	if err != nil {
		return nil, err
	}
	var timeout time.Duration
	switch seconds := request.GetTimeoutSeconds(); {
	case seconds > 0:
		timeout = max(1, time.Duration(min(seconds, maxWaitSeconds)*float64(time.Second)))
	case seconds != 0:
		return nil, check.Faultf("timeout_seconds", "is %v; give a positive number, or 0 to wait until the end", seconds)
	}
	return s.wait(ctx, id, timeout)
}

func (s *service) read(ctx context.Context, id uuid.UUID) (*sandqv1.Execution, error) {
	execution, err := s.store.Execution(ctx, callerOf(ctx).scope, id)
	if err != nil {
		return nil, err
	}
	return s.present(ctx, execution)
}

// wait answers when an execution ends, or after timeout unless that is zero.
func (s *service) wait(ctx context.Context, id uuid.UUID, timeout time.Duration) (*sandqv1.Execution, error) {
	woken, stop := s.waiters.executions.watch(id)
	defer stop()
	execution, err := s.store.Execution(ctx, callerOf(ctx).scope, id)
	if err != nil {
		return nil, err
	} else if execution.Outcome != nil {
		return s.present(ctx, execution)
	}
	if timeout > 0 {
		defer time.AfterFunc(timeout, func() { nudge(woken, nil) }).Stop()
	}
	if !execution.Saves && execution.Head.GetState() != sandqv1.State_AWAITING_APPROVAL {
		return s.awaitEnd(ctx, id, execution.Head, woken)
	}
	// A notice does not tell of checkpoints, nor of an approver's decision.
	if _, err := s.waiters.await(ctx, woken, id); err != nil {
		return nil, err
	}
	return s.read(ctx, id)
}

// awaitEnd completes head from the notice of its end, and reads Postgres only if woken without one.
func (s *service) awaitEnd(ctx context.Context, id uuid.UUID, head *sandqv1.Execution, woken wake) (*sandqv1.Execution, error) {
	ending, err := s.waiters.await(ctx, woken, id)
	if err != nil {
		return nil, err
	}
	if ending.GetOutcome() == nil {
		return s.read(ctx, id)
	}
	head.State, head.FinishTime = ending.GetOutcome().GetState(), ending.GetFinishTime()
	head.Attempt, head.Worker = ending.GetAttempt(), ending.GetWorker()
	return s.present(ctx, store.Execution{Head: head, Outcome: ending.GetOutcome()})
}
