package gateway

import (
	"context"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) GetVolume(ctx context.Context, request *sandqv1.GetVolumeRequest) (*sandqv1.Volume, error) {
	if err := check.VolumeName("name", request.GetName()); err != nil {
		return nil, err
	}
	return s.store.Volume(ctx, callerOf(ctx).scope.Tenant, request.GetName())
}

func (s *service) DeleteVolume(ctx context.Context, request *sandqv1.DeleteVolumeRequest) (*sandqv1.Volume, error) {
	if err := check.VolumeName("name", request.GetName()); err != nil {
		return nil, err
	}
	return s.store.DeleteVolume(ctx, callerOf(ctx).actor, request.GetName())
}

func (s *service) ListVolumes(ctx context.Context, request *sandqv1.ListVolumesRequest) (*sandqv1.ListVolumesResponse, error) {
	before := uuid.Max
	p, err := readPage(request, len(before))
	if err != nil {
		return nil, err
	}
	copy(before[:], p.after)
	found, err := s.store.Volumes(ctx, callerOf(ctx).scope.Tenant, before, p.size+1)
	if err != nil {
		return nil, err
	}
	found, token := cutPage(p, found, func(v store.ListedVolume) []byte { return v.Cursor[:] })
	response := &sandqv1.ListVolumesResponse{NextPageToken: token}
	for _, v := range found {
		response.Volumes = append(response.Volumes, v.Volume)
	}
	return response, nil
}
