package gateway

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) ApproveExecution(ctx context.Context, request *sandqv1.DecideExecutionRequest) (*sandqv1.Execution, error) {
	return s.decide(ctx, request, true, func(id uuid.UUID) error {
		job, err := s.store.Approve(ctx, callerOf(ctx).actor, id, request.GetReason())
		switch {
		case err != nil:
		case job.Position.Batch == uuid.Nil:
			s.offer(ctx, job)
		default:
			s.offerBatch(ctx, job)
		}
		return err
	})
}

func (s *service) DenyExecution(ctx context.Context, request *sandqv1.DecideExecutionRequest) (*sandqv1.Execution, error) {
	if strings.TrimSpace(request.GetReason()) == "" {
		return nil, check.Faultf("reason", "is missing; say why, so that the submitter can do better")
	}
	return s.decide(ctx, request, false, func(id uuid.UUID) error {
		ending, err := s.store.Deny(ctx, callerOf(ctx).actor, id, request.GetReason())
		if err == nil {
			s.announceEnded(ending)
		}
		return err
	})
}

// decide answers with the execution as record leaves it. A decision that comes too late is told what
// happened instead, unless it is a repeat from a caller who missed the first answer.
func (s *service) decide(ctx context.Context, request *sandqv1.DecideExecutionRequest, approves bool, record func(uuid.UUID) error) (*sandqv1.Execution, error) {
	id, err := readID("execution", request.GetId())
	if err == nil {
		err = check.Text("reason", request.GetReason(), maxReasonBytes)
	}
	if err != nil {
		return nil, err
	}
	late := record(id)
	if late != nil && !errors.Is(late, store.ErrNotAwaiting) {
		return nil, late
	}
	execution, err := s.read(ctx, id)
	approval := execution.GetApproval()
	if err != nil || late == nil || approval.GetApprover() == callerOf(ctx).actor.Principal && approval.GetApproved() == approves {
		return execution, err
	}
	return nil, fmt.Errorf("%w: %s", late, whyNotAwaiting(execution))
}

func whyNotAwaiting(execution *sandqv1.Execution) string {
	switch approval := execution.GetApproval(); {
	case approval == nil:
		return "it was never held"
	case approval.GetApproved():
		return approval.GetApprover() + " has approved it"
	case approval.GetApprover() != "":
		return approval.GetApprover() + " has denied it"
	case execution.GetFinishTime() == nil:
		return "its time is up"
	}
	return execution.GetResult().GetMessage()
}

func (s *service) expireApprovals(ctx context.Context) (more bool, err error) {
	ended, more, err := s.store.ExpireApprovals(ctx)
	s.announceEnded(ended...)
	return more, err
}
