package gateway

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const maxReasonBytes = 1000

func (s *service) CreateHold(ctx context.Context, request *sandqv1.CreateHoldRequest) (*sandqv1.Hold, error) {
	if strings.TrimSpace(request.GetReason()) == "" {
		return nil, check.Faultf("reason", "is missing; give the case or matter that the hold is for")
	}
	scope := request.GetScope()
	executions, err := chosenExecutions("scope.execution_ids", scope.GetExecutionIds())
	if err := cmp.Or(err, checkHoldScope(scope), check.Text("reason", request.GetReason(), maxReasonBytes)); err != nil {
		return nil, err
	}
	return s.store.CreateHold(ctx, callerOf(ctx).actor, scope, executions, request.GetReason())
}

func checkHoldScope(scope *sandqv1.HoldScope) error {
	switch {
	case proto.Size(scope) == 0:
		return check.Faultf("scope", "is empty; give executions, an end user, labels, a principal, a time or the whole tenant")
	case scope.GetWholeTenant() && !proto.Equal(scope, &sandqv1.HoldScope{WholeTenant: true}):
		return check.Faultf("scope.whole_tenant", "covers everything; give it alone")
	case scope.GetPrincipal() != "":
		if err := check.PrincipalName("scope.principal", scope.GetPrincipal()); err != nil {
			return err
		}
	}
	start, startErr := optionalTime("scope.start_time", scope.GetStartTime())
	end, endErr := optionalTime("scope.end_time", scope.GetEndTime())
	if start != nil && end != nil && !start.Before(*end) {
		return check.Faultf("scope.end_time", "is not after start_time, so the hold would cover nothing; give a later one")
	}
	return cmp.Or(startErr, endErr, check.EndUser(scope.GetEndUser()), check.Labels(scope.GetLabels()))
}

func chosenExecutions(field string, texts []string) (ids []uuid.UUID, err error) {
	if len(texts) > audit.MaxListed {
		return nil, check.Faultf(field, "there are %d; give at most %d in one call", len(texts), audit.MaxListed)
	}
	for _, text := range texts {
		id, err := readID("execution", text)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}

func (s *service) ListHolds(ctx context.Context, _ *sandqv1.ListHoldsRequest) (*sandqv1.ListHoldsResponse, error) {
	holds, err := s.store.Holds(ctx, callerOf(ctx).scope.Tenant)
	return &sandqv1.ListHoldsResponse{Holds: holds}, err
}

func (s *service) ReleaseHold(ctx context.Context, request *sandqv1.ReleaseHoldRequest) (*sandqv1.Hold, error) {
	id, err := readID("hold", request.GetId())
	if err := cmp.Or(err, check.Text("reason", request.GetReason(), maxReasonBytes)); err != nil {
		return nil, err
	}
	return s.store.ReleaseHold(ctx, callerOf(ctx).actor, id, request.GetReason())
}

func (s *service) EraseContent(ctx context.Context, request *sandqv1.EraseContentRequest) (*sandqv1.EraseContentResponse, error) {
	executions, err := chosenExecutions("execution_ids", request.GetExecutionIds())
	e := store.Erasure{
		Executions: executions, EndUser: request.GetEndUser(), Labels: request.GetLabels(), Reason: request.GetReason(), DryRun: request.GetDryRun(),
	}
	if err := cmp.Or(err, check.EndUser(e.EndUser), check.Labels(e.Labels), check.Text("reason", e.Reason, maxReasonBytes)); err != nil {
		return nil, err
	}
	if len(e.Executions)+len(e.EndUser)+len(e.Labels) == 0 {
		return nil, check.Faultf("execution_ids", "nothing is chosen; give executions, an end user or labels")
	}
	return s.store.Erase(ctx, callerOf(ctx).actor, e)
}
