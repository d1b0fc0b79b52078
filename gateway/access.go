package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) GetCaller(ctx context.Context, request *sandqv1.GetCallerRequest) (*sandqv1.Caller, error) {
	if request.GetKeyOnly() {
		return &sandqv1.Caller{}, nil
	}
	who := callerOf(ctx)
	if err := who.meter(); err != nil {
		return nil, err
	}
	tenant, err := s.store.Tenant(ctx, who.actor.Tenant)
	return &sandqv1.Caller{Tenant: tenant, Principal: who.Principal}, err
}

func (s *service) CreatePrincipal(ctx context.Context, request *sandqv1.CreatePrincipalRequest) (*sandqv1.Principal, error) {
	granted, err := checkPrincipal(request.GetName(), request.GetRoles())
	if err != nil {
		return nil, err
	}
	if len(granted) == 0 {
		return nil, check.Faultf("roles", "is empty; give at least one of %s", roleNames)
	}
	return s.store.CreatePrincipal(ctx, callerOf(ctx).actor, request.GetName(), granted)
}

func (s *service) UpdatePrincipal(ctx context.Context, request *sandqv1.UpdatePrincipalRequest) (*sandqv1.Principal, error) {
	granted, err := checkPrincipal(request.GetName(), request.GetRoles())
	if err != nil {
		return nil, err
	}
	defer s.identities.forget()
	return s.store.UpdatePrincipal(ctx, callerOf(ctx).actor, request.GetName(), granted)
}

const roleNames = "SUBMITTER, APPROVER, AUDITOR and ADMIN"

// checkPrincipal returns the roles in order, each once.
func checkPrincipal(name string, given roles) (roles, error) {
	for _, role := range given {
		if _, known := sandqv1.Role_name[int32(role)]; !known || role == sandqv1.Role_ROLE_UNSPECIFIED {
			return nil, check.Faultf("roles", "%v is not a role; choose among %s", role, roleNames)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(given))), check.PrincipalName("name", name)
}

func (s *service) ListPrincipals(ctx context.Context, _ *sandqv1.ListPrincipalsRequest) (*sandqv1.ListPrincipalsResponse, error) {
	principals, err := s.store.Principals(ctx, callerOf(ctx).scope.Tenant)
	return &sandqv1.ListPrincipalsResponse{Principals: principals}, err
}

func (s *service) CreateKey(ctx context.Context, request *sandqv1.CreateKeyRequest) (*sandqv1.Key, error) {
	if err := check.PrincipalName("principal", request.GetPrincipal()); err != nil {
		return nil, err
	}
	expiry, err := optionalTime("expire_time", request.GetExpireTime())
	if err != nil {
		return nil, err
	}
	if expiry != nil && !expiry.After(time.Now()) {
		return nil, check.Faultf("expire_time", "has passed; give a later time, or none for a key that never expires")
	}
	return s.store.CreateKey(ctx, callerOf(ctx).actor, request.GetPrincipal(), expiry)
}

func (s *service) ListKeys(ctx context.Context, request *sandqv1.ListKeysRequest) (*sandqv1.ListKeysResponse, error) {
	if request.GetPrincipal() != "" {
		if err := check.PrincipalName("principal", request.GetPrincipal()); err != nil {
			return nil, err
		}
	}
	keys, err := s.store.Keys(ctx, store.Scope{Tenant: callerOf(ctx).scope.Tenant, Principal: request.GetPrincipal()})
	return &sandqv1.ListKeysResponse{Keys: keys}, err
}

func (s *service) RevokeKey(ctx context.Context, request *sandqv1.RevokeKeyRequest) (*sandqv1.Key, error) {
	id, err := readID("key", request.GetId())
	if err != nil {
		return nil, err
	}
	defer s.identities.forget()
	return s.store.RevokeKey(ctx, callerOf(ctx).actor, id)
}
