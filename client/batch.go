package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"iter"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// RunBatch runs jobs as a new batch, and yields their executions in the same order, while later
// ones are still being added. If the caller stops early, the jobs added so far still run.
func (c *Client) RunBatch(ctx context.Context, jobs iter.Seq2[*sandqv1.Job, error]) iter.Seq2[*sandqv1.Execution, error] {
	return func(yield func(*sandqv1.Execution, error) bool) {
		batch, err := c.CreateBatch(ctx, "")
		if err != nil {
			yield(nil, err)
			return
		}
		executions(c.Drive(ctx, batch, jobs))(yield)
	}
}

// CreateBatch opens a batch. Given the request id of an earlier call, it returns that call's
// batch instead, which is how a program finds its batch again after a crash. The id may be empty.
func (c *Client) CreateBatch(ctx context.Context, requestID string) (*sandqv1.Batch, error) {
	return c.api.CreateBatch(ctx, &sandqv1.CreateBatchRequest{RequestId: cmp.Or(requestID, rand.Text())})
}

// GetBatch reads a batch's progress.
func (c *Client) GetBatch(ctx context.Context, id string) (*sandqv1.Batch, error) {
	return c.api.GetBatch(ctx, &sandqv1.GetBatchRequest{Id: id})
}

// CancelBatch closes a batch, and cancels all its jobs that have not ended.
func (c *Client) CancelBatch(ctx context.Context, id string) (*sandqv1.Batch, error) {
	return c.api.CancelBatch(ctx, &sandqv1.CancelBatchRequest{Id: id})
}

// Results yields all of a batch's executions as they end, until it is done.
func (c *Client) Results(ctx context.Context, id string, order sandqv1.Order) iter.Seq2[*sandqv1.Execution, error] {
	return executions(c.follow(ctx, id, order))
}

// Drive does AddJobs, and meanwhile yields all of the batch's results by position, in groups that
// also tell its progress. jobs is read on another goroutine, which has ended when Drive does.
func (c *Client) Drive(ctx context.Context, batch *sandqv1.Batch, jobs iter.Seq2[*sandqv1.Job, error],
) iter.Seq2[*sandqv1.StreamBatchResultsResponse, error] {
	return func(yield func(*sandqv1.StreamBatchResultsResponse, error) bool) {
		ctx, cancel := context.WithCancelCause(ctx)
		var adding sync.WaitGroup
		defer adding.Wait()
		defer cancel(nil)
		adding.Go(func() {
			if err := c.AddJobs(ctx, batch, jobs); err != nil && !c.cancelledUnder(ctx, batch.Id, err) {
				cancel(err)
			}
		})
		for update, err := range c.follow(ctx, batch.Id, sandqv1.Order_BY_POSITION) {
			if cause := context.Cause(ctx); err != nil && !errors.Is(cause, ctx.Err()) {
				err = cause
			}
			if !yield(update, err) {
				return
			}
		}
	}
}

// cancelledUnder tells whether jobs were refused because someone cancelled the batch, whose
// results are then still to be read.
func (c *Client) cancelledUnder(ctx context.Context, id string, refusal error) bool {
	if status.Code(refusal) != codes.FailedPrecondition {
		return false
	}
	batch, _ := c.GetBatch(ctx, id)
	return batch.GetCancelled()
}

var errStopped = errors.New("the caller stopped reading")

func (c *Client) follow(ctx context.Context, id string, order sandqv1.Order) iter.Seq2[*sandqv1.StreamBatchResultsResponse, error] {
	return func(yield func(*sandqv1.StreamBatchResultsResponse, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var received int32
		err := c.retry(ctx, func() error {
			stream, err := c.api.StreamBatchResults(ctx, &sandqv1.StreamBatchResultsRequest{Id: id, Order: order, Offset: received})
			if err != nil {
				return err
			}
			return receive(stream, func(update *sandqv1.StreamBatchResultsResponse) error {
				received += int32(len(update.Executions))
				if !yield(update, nil) {
					return errStopped
				}
				return nil
			})
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

func executions(updates iter.Seq2[*sandqv1.StreamBatchResultsResponse, error]) iter.Seq2[*sandqv1.Execution, error] {
	return func(yield func(*sandqv1.Execution, error) bool) {
		for update, err := range updates {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, execution := range update.Executions {
				if !yield(execution, nil) {
					return
				}
			}
		}
	}
}
