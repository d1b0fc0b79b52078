package client

import (
	"context"
	"iter"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// AuditStory yields all that is on record of an execution, oldest first.
func (c *Client) AuditStory(ctx context.Context, id string) iter.Seq2[*sandqv1.AuditStep, error] {
	return pages("", func(token string) ([]*sandqv1.AuditStep, string, error) {
		page, err := c.api.GetAuditStory(ctx, &sandqv1.GetAuditStoryRequest{Id: id, PageToken: token})
		return page.GetSteps(), page.GetNextPageToken(), err
	})
}

// AuditReport sums up the executions that match a filter, which may be nil.
func (c *Client) AuditReport(ctx context.Context, filter *sandqv1.AuditFilter) (*sandqv1.AuditReport, error) {
	return c.api.GetAuditReport(ctx, &sandqv1.GetAuditReportRequest{Filter: filter})
}
