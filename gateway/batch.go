package gateway

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) CreateBatch(ctx context.Context, request *sandqv1.CreateBatchRequest) (*sandqv1.Batch, error) {
	if err := check.RequestID(request.GetRequestId()); err != nil {
		return nil, err
	}
	return s.store.CreateBatch(ctx, callerOf(ctx).actor.Own(), request.GetRequestId())
}

func (s *service) GetBatch(ctx context.Context, request *sandqv1.GetBatchRequest) (*sandqv1.Batch, error) {
	id, err := readID("batch", request.GetId())
	if err != nil {
		return nil, err
	}
	return s.store.Batch(ctx, callerOf(ctx).scope, id)
}

func (s *service) AddBatchJobs(stream sandqv1.SandqService_AddBatchJobsServer) error {
	ctx := stream.Context()
	var id uuid.UUID
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if request.GetBatchId() == "" {
			return check.Faultf("batch_id", "is missing; give it in every message")
		}
		if id, err = readID("batch", request.GetBatchId()); err != nil {
			return err
		}
		if err := s.addJobs(ctx, id, request); err != nil {
			return err
		}
	}
	if id == uuid.Nil {
		return check.Faultf("batch_id", "is missing; send at least one message")
	}
	batch, err := s.store.Batch(ctx, callerOf(ctx).scope, id)
	if err != nil {
		return err
	}
	return stream.SendAndClose(batch)
}

func (s *service) addJobs(ctx context.Context, id uuid.UUID, request *sandqv1.AddBatchJobsRequest) error {
	count, err := countJobs(request)
	if err != nil {
		return err
	}
	// A stream may outlast many policies.
	if ctx, err = s.identities.refresh(ctx); err != nil {
		return err
	}
	who := callerOf(ctx)
	batch, err := s.store.Batch(ctx, who.scope, id)
	if err != nil {
		return err
	}
	// Filled positions are not even checked. The store settles a race for the others.
	filled := min(count, max(0, batch.GetSize()-request.GetOffset()))
	files, received := s.ownFiles(ctx), time.Now()
	var jobs []*store.Submission
	for i := filled; i < count; i++ {
		job, err := s.batchItem(ctx, files, received, request, i)
		if err != nil {
			return err
		}
		job.Position = audit.Position{Batch: id, Index: request.GetOffset() + i}
		jobs = append(jobs, job)
	}
	if err := s.store.AddToBatch(ctx, id, request.GetOffset()+filled, jobs, request.GetClose()); err != nil {
		return err
	}
	s.offerBatch(ctx, slices.DeleteFunc(jobs, (*store.Submission).Held)...)
	s.batchChanged(id)
	return nil
}

// offerBatch tells the scheduler of a batch's jobs that it may now place.
func (s *service) offerBatch(ctx context.Context, jobs ...*store.Submission) {
	if who := callerOf(ctx); len(jobs) > 0 {
		s.bus.Submitted(&fleetv1.Submitted{Tenant: who.actor.Tenant, Fronts: store.BatchFronts(jobs), Quota: who.Tenant.GetQuota()})
	}
}

func countJobs(request *sandqv1.AddBatchJobsRequest) (int32, error) {
	count, oversize := len(request.GetJobs()), request.GetOversizeJobBytes()
	switch {
	case count > sandqv1.MaxJobsPerMessage:
		return 0, check.Faultf("jobs", "there are %d; send at most %d in one message", count, sandqv1.MaxJobsPerMessage)
	case request.GetOffset() < 0 || request.GetOffset() > math.MaxInt32-sandqv1.MaxJobsPerMessage:
		return 0, check.Faultf("offset", "is %d; give the position of the first of these jobs, from 0", request.GetOffset())
	case oversize == 0:
		return int32(count), nil
	case count > 0 || oversize <= sandqv1.MaxJobBytes:
		return 0, check.Faultf("oversize_job_bytes", "stands for one job of over %d bytes; set it only so, and without jobs", sandqv1.MaxJobBytes)
	}
	return 1, nil
}

// batchItem turns what is wrong with a job into its refusal. An error is no fault of the job's.
func (s *service) batchItem(ctx context.Context, files *fileFinder, received time.Time, request *sandqv1.AddBatchJobsRequest, i int32) (*store.Submission, error) {
	if size := request.GetOversizeJobBytes(); size > 0 {
		return refusal(callerOf(ctx), nil, check.Oversize(size).Error()), nil
	}
	job := request.GetJobs()[i]
	if job.GetSessionId() != "" {
		return rejected(callerOf(ctx), job, check.ErrCallInBatch.Error()), nil
	}
	submission, err := s.submission(ctx, files, received, &intake{job: job})
	if _, faulty := errors.AsType[*check.FieldError](err); faulty || status.Code(err) == codes.NotFound {
		return rejected(callerOf(ctx), job, status.Convert(err).Message()), nil
	}
	return submission, err
}

func (s *service) batchChanged(id uuid.UUID) {
	s.bus.Finished(&fleetv1.Finished{BatchIds: [][]byte{id[:]}})
}
