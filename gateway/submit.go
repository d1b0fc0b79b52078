package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) SubmitExecution(ctx context.Context, job *sandqv1.Job) (*sandqv1.Execution, error) {
	submission, err := s.single(ctx, job)
	if err != nil {
		return nil, err
	}
	id, err := s.submit(ctx, submission)
	switch {
	case err != nil:
		return nil, err
	case submission.Stored:
		return queued(submission), nil
	}
	return s.read(ctx, id)
}

func (s *service) RunExecution(ctx context.Context, job *sandqv1.Job) (*sandqv1.Execution, error) {
	submission, err := s.single(ctx, job)
	if err != nil {
		return nil, err
	}
	woken, stop := s.waiters.executions.watch(submission.ID)
	defer stop()
	id, err := s.submit(ctx, submission)
	switch {
	case err != nil:
		return nil, err
	case submission.Stored:
		return s.awaitEnd(ctx, id, queued(submission), woken)
	}
	return s.wait(ctx, id, 0)
}

// single prepares a job that is not part of a batch.
func (s *service) single(ctx context.Context, job *sandqv1.Job) (*store.Submission, error) {
	if err := check.RequestID(job.GetRequestId()); err != nil {
		return nil, err
	}
	submission, err := s.submission(ctx, s.ownFiles(ctx), job)
	if err != nil {
		return nil, err
	}
	if len(submission.Spec.GetOutputs()) == 0 {
		submission.Spec.Outputs = []string{"**"}
	}
	if job.GetRequestId() != "" {
		encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(job)
		if err != nil {
			return nil, fmt.Errorf("encoding a job: %w", err)
		}
		submission.RequestID, submission.RequestHash = job.GetRequestId(), new(sha256.Sum256(encoded))[:]
	}
	return submission, nil
}

// submit stores a job and tells the scheduler. For a repeat it returns the first execution's id.
func (s *service) submit(ctx context.Context, job *store.Submission) (uuid.UUID, error) {
	if err := s.accepts.accept(ctx, job); err != nil {
		return uuid.Nil, err
	}
	if job.Stored {
		// The blobs are stored, and a caller may now wait for days.
		job.Blobs = nil
		s.bus.Submitted(&fleetv1.Submitted{Tenant: job.By.Tenant, Job: &fleetv1.SubmittedJob{
			ExecutionId: job.ID[:],
			Language:    job.Language,
			Cpus:        job.Spec.GetLimits().GetCpus(),
			MemoryMb:    job.Spec.GetLimits().GetMemoryMb(),
			MaxAttempts: job.MaxAttempts,
		}})
		return job.ID, nil
	}
	id, err := s.store.Original(ctx, job)
	if errors.Is(err, store.ErrExists) {
		return uuid.Nil, status.Errorf(codes.AlreadyExists, "request_id: %s was used for a different job, execution %s; give each job its own",
			check.Quote(job.RequestID), id)
	}
	return id, err
}

// queued is what the store would say of a job that it has just accepted.
func queued(job *store.Submission) *sandqv1.Execution {
	return &sandqv1.Execution{
		Id:         job.ID.String(),
		State:      sandqv1.State_QUEUED,
		Language:   job.Language,
		Labels:     job.Labels,
		Principal:  job.By.Principal,
		EndUser:    job.EndUser,
		Limits:     job.Spec.GetLimits(),
		CreateTime: timestamppb.New(store.CreateTime(job.ID)),
	}
}
