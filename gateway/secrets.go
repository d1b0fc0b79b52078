package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) SetSecret(ctx context.Context, request *sandqv1.SetSecretRequest) (*sandqv1.Secret, error) {
	if err := cmp.Or(check.SecretName("name", request.GetName()), check.SecretValue(request.GetValue())); err != nil {
		return nil, err
	}
	secret, err := s.store.SetSecret(ctx, callerOf(ctx).actor, request.GetName(), request.GetValue())
	if errors.Is(err, store.ErrTooManySecrets) {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return secret, err
}

func (s *service) ListSecrets(ctx context.Context, _ *sandqv1.ListSecretsRequest) (*sandqv1.ListSecretsResponse, error) {
	secrets, err := s.store.Secrets(ctx, callerOf(ctx).scope.Tenant)
	return &sandqv1.ListSecretsResponse{Secrets: secrets}, err
}

func (s *service) DeleteSecret(ctx context.Context, request *sandqv1.DeleteSecretRequest) (*sandqv1.Secret, error) {
	if err := check.SecretName("name", request.GetName()); err != nil {
		return nil, err
	}
	return s.store.DeleteSecret(ctx, callerOf(ctx).actor, request.GetName())
}

func (b *blobService) ReadSecrets(ctx context.Context, _ *emptypb.Empty) (*fleetv1.Secrets, error) {
	attempt, err := b.attempt(ctx)
	if err != nil {
		return nil, err
	}
	values, err := b.store.SecretValues(ctx, attempt)
	return &fleetv1.Secrets{Values: values}, err
}

// secretNames are those of the caller's tenant, read at most once for all the jobs of a call.
type secretNames struct {
	read    bool
	secrets []*sandqv1.Secret
}

// require refuses a job that names any other. It does not repeat the name: a refusal is kept, and a
// value may have been sent in the name's place.
func (n *secretNames) require(ctx context.Context, db *store.Store, job *sandqv1.Job) (err error) {
	for i, name := range job.GetSecrets() {
		if !n.read {
			if n.secrets, err = db.Secrets(ctx, callerOf(ctx).scope.Tenant); err != nil {
				return err
			}
			n.read = true
		}
		if _, found := slices.BinarySearchFunc(n.secrets, name, func(s *sandqv1.Secret, name string) int { return strings.Compare(s.GetName(), name) }); !found {
			return check.Faultf(fmt.Sprintf("secrets[%d]", i), "your tenant has no secret of that name; `sandq secrets list` has the names, and an admin can set one")
		}
	}
	return nil
}
