package client

import (
	"context"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// SetSecret creates a secret of the caller's tenant, or replaces its value.
func (c *Client) SetSecret(ctx context.Context, name, value string) (*sandqv1.Secret, error) {
	return c.API().SetSecret(ctx, &sandqv1.SetSecretRequest{Name: name, Value: value})
}

// Secrets lists them by name. No call gives a value back.
func (c *Client) Secrets(ctx context.Context) ([]*sandqv1.Secret, error) {
	reply, err := c.API().ListSecrets(ctx, &sandqv1.ListSecretsRequest{})
	return reply.GetSecrets(), err
}

// DeleteSecret removes one, and gives it as it was listed.
func (c *Client) DeleteSecret(ctx context.Context, name string) (*sandqv1.Secret, error) {
	return c.API().DeleteSecret(ctx, &sandqv1.DeleteSecretRequest{Name: name})
}
