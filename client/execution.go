package client

import (
	"context"
	"crypto/rand"
	"iter"

	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Run submits a job and waits for its end. If ctx ends first, the job still runs.
func (c *Client) Run(ctx context.Context, job *sandqv1.Job) (*sandqv1.Execution, error) {
	return c.api.RunExecution(ctx, withRequestID(job))
}

// Submit returns as soon as a job is durably stored.
func (c *Client) Submit(ctx context.Context, job *sandqv1.Job) (*sandqv1.Execution, error) {
	return c.api.SubmitExecution(ctx, withRequestID(job))
}

// Get reads an execution as it stands.
func (c *Client) Get(ctx context.Context, id string) (*sandqv1.Execution, error) {
	return c.api.GetExecution(ctx, &sandqv1.GetExecutionRequest{Id: id})
}

// Wait waits for an execution's end.
func (c *Client) Wait(ctx context.Context, id string) (*sandqv1.Execution, error) {
	return c.api.WaitExecution(ctx, &sandqv1.WaitExecutionRequest{Id: id})
}

// Cancel cancels an execution. One that is running ends shortly after: Wait gives its output.
func (c *Client) Cancel(ctx context.Context, id string) (*sandqv1.Execution, error) {
	return c.api.CancelExecution(ctx, &sandqv1.CancelExecutionRequest{Id: id})
}

// List yields the executions that match a filter, which may be nil, newest first and without
// their output. It fetches pages as they are needed.
func (c *Client) List(ctx context.Context, filter *sandqv1.ListExecutionsRequest) iter.Seq2[*sandqv1.Execution, error] {
	return pages(filter.GetPageToken(), func(token string) ([]*sandqv1.Execution, string, error) {
		request := &sandqv1.ListExecutionsRequest{}
		proto.Merge(request, filter)
		request.PageToken = token
		page, err := c.api.ListExecutions(ctx, request)
		return page.GetExecutions(), page.GetNextPageToken(), err
	})
}

// AuditEntries yields the audit entries that match a filter, which may be nil, newest first.
func (c *Client) AuditEntries(ctx context.Context, filter *sandqv1.ListAuditEntriesRequest) iter.Seq2[*sandqv1.AuditEntry, error] {
	return pages(filter.GetPageToken(), func(token string) ([]*sandqv1.AuditEntry, string, error) {
		request := &sandqv1.ListAuditEntriesRequest{}
		proto.Merge(request, filter)
		request.PageToken = token
		page, err := c.api.ListAuditEntries(ctx, request)
		return page.GetEntries(), page.GetNextPageToken(), err
	})
}

// Output gives the exact bytes of a result's standard output and standard error.
func Output(result *sandqv1.Result) (stdout, stderr []byte) {
	exact := func(text string, raw []byte) []byte {
		if len(raw) > 0 {
			return raw
		}
		return []byte(text)
	}
	return exact(result.GetStdout(), result.GetStdoutBytes()), exact(result.GetStderr(), result.GetStderrBytes())
}

// withRequestID leaves the caller's job as it is, so that giving it again runs it again.
func withRequestID(job *sandqv1.Job) *sandqv1.Job {
	if job.GetRequestId() != "" {
		return job
	}
	named := &sandqv1.Job{RequestId: rand.Text()}
	proto.Merge(named, job)
	return named
}

func pages[T any](first string, fetch func(token string) (items []*T, next string, err error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for token := first; ; {
			items, next, err := fetch(token)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if token = next; token == "" {
				return
			}
		}
	}
}
