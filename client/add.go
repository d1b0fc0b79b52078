package client

import (
	"context"
	"errors"
	"io"
	"iter"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	groupJobs  = 500
	groupBytes = 1 << 20
	// Room for a request's other fields.
	envelopeBytes = 1 << 10
)

// Jobs turns a slice into the sequence that batches take.
func Jobs(jobs ...*sandqv1.Job) iter.Seq2[*sandqv1.Job, error] {
	return func(yield func(*sandqv1.Job, error) bool) {
		for _, job := range jobs {
			if !yield(job, nil) {
				return
			}
		}
	}
}

// AddJobs adds jobs to a batch and closes it. The sequence is the whole batch from position 0: the
// jobs that batch already has are passed over, so giving it again resumes. It is read only a few
// MiB ahead of what is stored, and a job must not change once yielded. If it yields an error, the
// batch stays open.
func (c *Client) AddJobs(ctx context.Context, batch *sandqv1.Batch, jobs iter.Seq2[*sandqv1.Job, error]) error {
	if batch.Closed {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	a := adder{
		client: c, batchID: batch.Id, offset: batch.Size, most: groupJobs,
		waiting: make(chan sizedJob, 2*groupJobs), room: semaphore.NewWeighted(2 * groupBytes),
	}
	group.Go(func() error { return a.read(ctx, jobs, batch.Size) })
	group.Go(func() error { return a.send(ctx) })
	return group.Wait()
}

type sizedJob struct {
	job  *sandqv1.Job
	size int
}

func (j sizedJob) weight() int64 { return int64(min(j.size, groupBytes)) }

// An adder sends whatever has gathered while its last message was being stored. So a fast source
// fills large groups, and the jobs of a slow one start without waiting for company.
type adder struct {
	client  *Client
	batchID string
	offset  int32
	// most is how many jobs go in one message.
	most    int
	waiting chan sizedJob
	room    *semaphore.Weighted
}

func (a *adder) read(ctx context.Context, jobs iter.Seq2[*sandqv1.Job, error], skip int32) error {
	for job, err := range jobs {
		if err != nil {
			return err
		}
		if skip > 0 {
			skip--
			continue
		}
		next := sizedJob{job, proto.Size(job)}
		if err := a.room.Acquire(ctx, next.weight()); err != nil {
			return err
		}
		select {
		case a.waiting <- next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	close(a.waiting)
	return nil
}

func (a *adder) send(ctx context.Context) error {
	var jobs []*sandqv1.Job
	var size int
	flush := func(last bool) error {
		err := a.deliver(ctx, jobs, size, last)
		jobs, size = nil, 0
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case next, more := <-a.waiting:
			if !more {
				return flush(true)
			}
			if len(jobs) > 0 && size+next.size > groupBytes {
				if err := flush(false); err != nil {
					return err
				}
			}
			a.room.Release(next.weight())
			jobs, size = append(jobs, next.job), size+next.size
		}
		if len(jobs) >= a.most || len(a.waiting) == 0 {
			if err := flush(false); err != nil {
				return err
			}
		}
	}
}

// deliver stores jobs of size bytes in all. Once it has met the ceiling on queued jobs it keeps to
// messages of half that, so that the queue is filled again before it is empty.
func (a *adder) deliver(ctx context.Context, jobs []*sandqv1.Job, size int, last bool) error {
	for {
		var n int
		err := a.client.retry(ctx, func() error {
			n = min(len(jobs), a.most)
			request := &sandqv1.AddBatchJobsRequest{BatchId: a.batchID, Offset: a.offset, Jobs: jobs[:n], Close: last && n == len(jobs)}
			if size > sandqv1.MaxRequestBytes-envelopeBytes {
				request.Jobs, request.OversizeJobBytes = nil, int64(size)
			}
			err := a.store(ctx, request)
			for _, past := range detail[*errdetails.QuotaFailure](err).GetViolations() {
				if past.GetQuotaId() == "queued_jobs" {
					a.most = int(min(groupJobs, max(1, past.GetQuotaValue()/2)))
				}
			}
			return err
		})
		switch {
		case err == nil:
			if a.offset, jobs = a.offset+int32(n), jobs[n:]; len(jobs) == 0 {
				return nil
			}
		case n <= a.most:
			return err
		}
	}
}

// store gives each message a stream of its own, since only a stream's end is acknowledged, and a
// message has to be kept until then.
func (a *adder) store(ctx context.Context, request *sandqv1.AddBatchJobsRequest) error {
	stream, err := a.client.api.AddBatchJobs(ctx)
	if err != nil {
		return err
	}
	if err := stream.Send(request); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	_, err = stream.CloseAndRecv()
	return err
}
