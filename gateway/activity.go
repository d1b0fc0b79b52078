package gateway

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) GetActivity(ctx context.Context, request *sandqv1.GetActivityRequest) (*sandqv1.Activity, error) {
	period := cmp.Or(time.Duration(request.GetPeriodSeconds())*time.Second, time.Hour)
	if period < 0 || period > store.LongestActivity {
		return nil, check.Faultf("period_seconds", "is %d; give 1 to %.0f, or 0 for an hour", request.GetPeriodSeconds(), store.LongestActivity.Seconds())
	}
	return s.store.Activity(ctx, callerOf(ctx).scope.Tenant, period, time.Now())
}

func (s *service) ListBatches(ctx context.Context, request *sandqv1.ListBatchesRequest) (*sandqv1.ListBatchesResponse, error) {
	var before uuid.UUID
	p, err := readPage(request, len(before))
	if err != nil {
		return nil, err
	}
	copy(before[:], p.after)
	found, err := s.store.RecentBatches(ctx, callerOf(ctx).scope, before, p.size+1)
	if err != nil {
		return nil, err
	}
	reply := &sandqv1.ListBatchesResponse{}
	reply.Batches, reply.NextPageToken = cutPage(p, found, func(b *sandqv1.Batch) []byte { return new(uuid.MustParse(b.GetId()))[:] })
	return reply, nil
}
