package gateway

import (
	"context"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) CreateTenant(ctx context.Context, request *sandqv1.CreateTenantRequest) (*sandqv1.CreateTenantResponse, error) {
	if err := check.TenantName("name", request.GetName()); err != nil {
		return nil, err
	}
	tenant := &sandqv1.Tenant{Name: request.GetName()}
	if err := check.Tenant(tenant, request.GetCeiling(), request.GetQuota()); err != nil {
		return nil, err
	}
	return s.store.CreateTenant(ctx, callerOf(ctx).actor, tenant)
}

func (s *service) UpdateTenant(ctx context.Context, request *sandqv1.UpdateTenantRequest) (*sandqv1.Tenant, error) {
	if err := check.TenantName("name", request.GetName()); err != nil {
		return nil, err
	}
	defer s.identities.forget()
	return s.store.UpdateTenant(ctx, callerOf(ctx).actor, request.GetName(), func(tenant *sandqv1.Tenant) error {
		return check.Tenant(tenant, request.GetCeiling(), request.GetQuota())
	})
}

func (s *service) ListTenants(ctx context.Context, _ *sandqv1.ListTenantsRequest) (*sandqv1.ListTenantsResponse, error) {
	tenants, err := s.store.Tenants(ctx)
	return &sandqv1.ListTenantsResponse{Tenants: tenants}, err
}

func (s *service) ListWorkers(ctx context.Context, _ *sandqv1.ListWorkersRequest) (*sandqv1.ListWorkersResponse, error) {
	workers, err := s.store.Workers(ctx)
	return &sandqv1.ListWorkersResponse{Workers: workers}, err
}

func (s *service) DrainWorker(ctx context.Context, request *sandqv1.DrainWorkerRequest) (*sandqv1.DrainWorkerResponse, error) {
	workers, err := s.store.Drain(ctx, callerOf(ctx).actor, request.GetName())
	if err != nil {
		return nil, err
	}
	s.bus.Cancelled() // The survey that this brings on finds drains too.
	return &sandqv1.DrainWorkerResponse{Workers: workers}, nil
}
