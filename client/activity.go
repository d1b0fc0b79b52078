package client

import (
	"context"
	"iter"
	"math"
	"time"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Activity sums up the tenant's executions that ended in a period up to now. Zero is an hour.
func (c *Client) Activity(ctx context.Context, period time.Duration) (*sandqv1.Activity, error) {
	return c.api.GetActivity(ctx, &sandqv1.GetActivityRequest{PeriodSeconds: int32(min(math.Ceil(period.Seconds()), math.MaxInt32))})
}

// Batches yields the batches that the caller may see, newest first.
func (c *Client) Batches(ctx context.Context) iter.Seq2[*sandqv1.Batch, error] {
	return pages("", func(token string) ([]*sandqv1.Batch, string, error) {
		page, err := c.api.ListBatches(ctx, &sandqv1.ListBatchesRequest{PageToken: token})
		return page.GetBatches(), page.GetNextPageToken(), err
	})
}
