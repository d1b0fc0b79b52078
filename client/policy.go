package client

import (
	"context"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Policy reads the tenant's policy that is in force.
func (c *Client) Policy(ctx context.Context) (*sandqv1.Policy, error) {
	return c.api.GetPolicy(ctx, &sandqv1.GetPolicyRequest{})
}

// SetPolicy puts a policy in force, given the text of its file.
func (c *Client) SetPolicy(ctx context.Context, yaml string) (*sandqv1.Policy, error) {
	return c.api.SetPolicy(ctx, &sandqv1.SetPolicyRequest{Yaml: yaml})
}

// Check tells what the policy in force would do with a job, and runs nothing.
func (c *Client) Check(ctx context.Context, job *sandqv1.Job) (*sandqv1.CheckJobResponse, error) {
	return c.api.CheckJob(ctx, &sandqv1.CheckJobRequest{Job: job})
}

// Job reads an execution's job, exactly as it runs.
func (c *Client) Job(ctx context.Context, id string) (*sandqv1.Job, error) {
	return c.api.GetJob(ctx, &sandqv1.GetJobRequest{Id: id})
}

// Approve lets another principal's held job run. The reason may be empty.
func (c *Client) Approve(ctx context.Context, id, reason string) (*sandqv1.Execution, error) {
	return c.api.ApproveExecution(ctx, &sandqv1.DecideExecutionRequest{Id: id, Reason: reason})
}

// Deny rejects another principal's held job. Its submitter is told the reason.
func (c *Client) Deny(ctx context.Context, id, reason string) (*sandqv1.Execution, error) {
	return c.api.DenyExecution(ctx, &sandqv1.DecideExecutionRequest{Id: id, Reason: reason})
}
