package gateway

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

func (b *blobService) RecordConnections(ctx context.Context, request *fleetv1.RecordConnectionsRequest) (*emptypb.Empty, error) {
	attempt, err := b.attempt(ctx)
	if err != nil {
		return nil, err
	}
	if len(attempt.Spec.GetHosts()) == 0 {
		return nil, status.Error(codes.FailedPrecondition, "the attempt's job has no hosts")
	}
	connections := request.GetConnections()
	if len(connections) > fleetv1.MaxConnections {
		return nil, check.Faultf("connections", "there are %d; give at most %d", len(connections), fleetv1.MaxConnections)
	}
	for _, c := range connections {
		if _, known := fleetv1.Connection_Refusal_name[int32(c.GetRefusal())]; !known || c.GetNumber() < 1 || c.GetCount() < 0 {
			return nil, check.Faultf("connections", "one has an unknown refusal, no number or a negative count")
		}
		const most = fleetv1.MaxConnectionTextBytes
		if err := cmp.Or(check.Text("destination", c.GetDestination(), most), check.Text("resolved", c.GetResolved(), most)); err != nil {
			return nil, err
		}
	}
	return &emptypb.Empty{}, b.store.RecordConnections(ctx, attempt, connections)
}
