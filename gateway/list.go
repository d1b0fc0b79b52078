package gateway

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) ListExecutions(ctx context.Context, request *sandqv1.ListExecutionsRequest) (*sandqv1.ListExecutionsResponse, error) {
	filter, err := s.executionFilter(ctx, request)
	if err != nil {
		return nil, err
	}
	p, err := readPage(request, len(filter.Before))
	if err != nil {
		return nil, err
	}
	copy(filter.Before[:], p.after)
	found, reached, err := s.store.Executions(ctx, callerOf(ctx).scope, filter, p.size+1)
	if err != nil {
		return nil, err
	}
	reply := &sandqv1.ListExecutionsResponse{}
	found, reply.NextPageToken = cutPage(p, found, func(e store.Execution) []byte { return new(uuid.MustParse(e.Head.GetId()))[:] })
	if reached != uuid.Nil {
		reply.NextPageToken = p.token(reached[:])
	}
	for _, e := range found {
		execution, err := s.present(ctx, e)
		if err != nil {
			return nil, err
		}
		reply.Executions = append(reply.Executions, execution)
	}
	return reply, nil
}

func (s *service) executionFilter(ctx context.Context, request *sandqv1.ListExecutionsRequest) (store.ExecutionFilter, error) {
	f := store.ExecutionFilter{
		States: request.GetStates(), Labels: request.GetLabels(), Principal: request.GetPrincipal(), EndUser: request.GetEndUser(),
		Batch: filterID(request.GetBatchId()),
	}
	for _, state := range f.States {
		if _, known := sandqv1.State_name[int32(state)]; !known || state == sandqv1.State_STATE_UNSPECIFIED {
			return f, check.Faultf("states", "%v is not a state; give one such as RUNNING or FAILED", state)
		}
	}
	if request.GetLanguage() != "" {
		lang, err := consult(ctx, s.catalog, time.Now(), func(runtimes *check.Runtimes) (string, error) {
			return runtimes.Language(request.GetLanguage())
		})
		if err != nil {
			return f, err
		}
		f.Language = lang
	}
	var faults [3]error
	if f.Principal != "" {
		faults[0] = check.PrincipalName("principal", f.Principal)
	}
	f.Start, faults[1] = optionalTime("start_time", request.GetStartTime())
	f.End, faults[2] = optionalTime("end_time", request.GetEndTime())
	return f, cmp.Or(cmp.Or(faults[:]...), check.Labels(f.Labels), check.EndUser(f.EndUser))
}

func optionalTime(field string, given *timestamppb.Timestamp) (*time.Time, error) {
	if given == nil {
		return nil, nil
	}
	if !given.IsValid() {
		return nil, check.Faultf(field, "is not a time; give one between the years 1 and 9999")
	}
	return new(given.AsTime()), nil
}
