package gateway

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/policy"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) GetPolicy(ctx context.Context, request *sandqv1.GetPolicyRequest) (*sandqv1.Policy, error) {
	if request.GetVersion() < 0 {
		return nil, check.Faultf("version", "is %d; give one from 1, or 0 for the one in force", request.GetVersion())
	}
	return s.store.Policy(ctx, callerOf(ctx).scope.Tenant, request.GetVersion())
}

func (s *service) SetPolicy(ctx context.Context, request *sandqv1.SetPolicyRequest) (*sandqv1.Policy, error) {
	if _, err := parsePolicy("yaml", request.GetYaml()); err != nil {
		return nil, err
	}
	defer s.identities.forget()
	return s.store.SetPolicy(ctx, callerOf(ctx).actor, request.GetYaml())
}

func (s *service) CheckJob(ctx context.Context, request *sandqv1.CheckJobRequest) (_ *sandqv1.CheckJobResponse, err error) {
	in := &intake{job: request.GetJob()}
	if request.PolicyYaml != nil {
		if in.draft, err = parsePolicy("policy_yaml", request.GetPolicyYaml()); err != nil {
			return nil, err
		}
	}
	tried, err := s.submission(ctx, s.ownFiles(ctx), time.Now(), in)
	if err != nil {
		return nil, err
	}
	findings := tried.Spec.GetFindings()
	return &sandqv1.CheckJobResponse{Action: gravest(findings), Findings: findings, PolicyVersion: tried.Spec.GetPolicyVersion(), Message: tried.Refusal}, nil
}

func parsePolicy(field, file string) (*policy.Policy, error) {
	if err := check.Text(field, file, policy.MaxBytes); err != nil {
		return nil, err
	}
	parsed, err := policy.Parse([]byte(file))
	if err != nil {
		return nil, check.Faultf(field, "%v", err)
	}
	return parsed, nil
}

// policies keeps the last policy that was read of each tenant. An identity says which is in force, so
// a policy is as fresh as a key's roles, and costs a round trip only when it has changed.
type policies struct {
	store *store.Store
	// byTenant holds a parsedPolicy for each.
	byTenant sync.Map
}

type parsedPolicy struct {
	*policy.Policy
	mark store.PolicyMark
}

var noPolicy = &policy.Policy{}

func (c *policies) of(ctx context.Context, who *identity) (*policy.Policy, error) {
	if who.Policy.Version == 0 {
		return noPolicy, nil
	}
	tenant := who.Tenant.GetName()
	if known, ok := c.byTenant.Load(tenant); ok && known.(parsedPolicy).mark == who.Policy {
		return known.(parsedPolicy).Policy, nil
	}
	stored, err := c.store.Policy(ctx, tenant, who.Policy.Version)
	if err != nil {
		return nil, err
	}
	parsed, err := policy.Parse([]byte(stored.GetYaml()))
	if err != nil {
		return nil, status.Errorf(codes.FailedPrecondition, "this gateway cannot read your tenant's policy, so it takes no job; have an admin set another: %v", err)
	}
	c.byTenant.Store(tenant, parsedPolicy{parsed, who.Policy})
	return parsed, nil
}
