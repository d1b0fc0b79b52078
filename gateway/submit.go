package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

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
	if err == nil {
		err = s.submit(ctx, submission)
	}
	if err == nil && submission.Stored {
		if submission.Refusal != "" {
			return s.read(ctx, submission.ID)
		}
		return queued(submission), nil
	}
	if errors.Is(err, store.ErrAliasesChanged) {
		return s.SubmitExecution(ctx, job)
	}
	id, err := s.original(ctx, job, err)
	if err != nil {
		return nil, err
	}
	return s.read(ctx, id)
}

func (s *service) RunExecution(ctx context.Context, job *sandqv1.Job) (*sandqv1.Execution, error) {
	submission, err := s.single(ctx, job)
	if err == nil {
		woken, stop := s.waiters.executions.watch(submission.ID)
		defer stop()
		if err = s.submit(ctx, submission); err == nil && submission.Stored {
			if submission.Spec.GetSaving() != nil || submission.Held() || submission.Refusal != "" {
				return s.wait(ctx, submission.ID, 0) // It adds the checkpoints or the decision, or has the result.
			}
			return s.awaitEnd(ctx, submission.ID, queued(submission), woken)
		}
	}
	if errors.Is(err, store.ErrAliasesChanged) {
		return s.RunExecution(ctx, job)
	}
	id, err := s.original(ctx, job, err)
	if err != nil {
		return nil, err
	}
	return s.wait(ctx, id, 0)
}

// single prepares a job that is not part of a batch.
func (s *service) single(ctx context.Context, job *sandqv1.Job) (*store.Submission, error) {
	if err := check.RequestID(job.GetRequestId()); err != nil {
		return nil, err
	}
	submission, err := s.submission(ctx, s.ownFiles(ctx), time.Now(), &intake{job: job})
	if err != nil {
		return nil, err
	}
	if len(submission.Spec.GetOutputs()) == 0 && job.GetGrading() == nil && !submission.Spec.IsCall() {
		submission.Spec.Outputs = []string{"**"}
	}
	return submission, setRequest(submission, job)
}

// A repeatable is a job, or the request for a session.
type repeatable interface {
	proto.Message
	GetRequestId() string
}

func setRequest(submission *store.Submission, job repeatable) error {
	if job.GetRequestId() == "" {
		return nil
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(job)
	if err != nil {
		return fmt.Errorf("encoding a job: %w", err)
	}
	submission.RequestID, submission.RequestHash = job.GetRequestId(), new(sha256.Sum256(encoded))[:]
	return nil
}

// submit stores a job and tells the scheduler, unless its request id is taken.
func (s *service) submit(ctx context.Context, job *store.Submission) error {
	if err := s.accepts.accept(ctx, job); err != nil || !job.Stored {
		return err
	}
	// The blobs are stored, and a caller may now wait for days.
	job.Blobs = nil
	if job.Refusal == "" && !job.Held() {
		s.offer(ctx, job)
	}
	return nil
}

// offer tells the scheduler of a single job that it may now place.
func (s *service) offer(ctx context.Context, job *store.Submission) {
	s.bus.Submitted(&fleetv1.Submitted{Tenant: job.By.Tenant, Quota: callerOf(ctx).Tenant.GetQuota(), Job: job.Need().Notice(job.ID, job.MaxAttempts)})
}

// original finds the first execution of a job that was not stored: because its request id is taken,
// or else for refusal. No ceiling or busy volume keeps a repeat from its answer, since it asks for
// nothing new.
func (s *service) original(ctx context.Context, job repeatable, refusal error) (uuid.UUID, error) {
	_, noFolder := errors.AsType[*store.FolderError](refusal)
	if refusal != nil && (job.GetRequestId() == "" || !pastCeiling(refusal) && !noFolder) {
		return uuid.Nil, refusal
	}
	repeat := &store.Submission{By: callerOf(ctx).actor}
	if err := setRequest(repeat, job); err != nil {
		return uuid.Nil, err
	}
	id, err := s.store.Original(ctx, repeat)
	switch {
	case errors.Is(err, store.ErrExists):
		return uuid.Nil, status.Errorf(codes.AlreadyExists, "request_id: %s was used for a different job, execution %s; give each job its own",
			check.Quote(job.GetRequestId()), id)
	case errors.Is(err, store.ErrNotFound) && refusal != nil:
		return uuid.Nil, refusal
	}
	return id, err
}

// queued is what the store would say of a job that it has just accepted.
func queued(job *store.Submission) *sandqv1.Execution {
	e := &sandqv1.Execution{
		Id:         job.ID.String(),
		State:      sandqv1.State_QUEUED,
		Language:   job.Language,
		Runtime:    job.Spec.RuntimeName(),
		Labels:     job.Labels,
		Principal:  job.By.Principal,
		EndUser:    job.EndUser,
		Limits:     job.Spec.GetLimits(),
		CreateTime: timestamppb.New(store.CreateTime(job.ID)),

		PolicyVersion: job.Spec.GetPolicyVersion(),
		Findings:      job.Spec.GetFindings(),
	}
	if session := job.Session(); session != uuid.Nil {
		e.SessionId = session.String()
	}
	if job.Held() {
		e.State, e.Approval = sandqv1.State_AWAITING_APPROVAL, &sandqv1.Approval{ExpireTime: timestamppb.New(job.ApproveBy)}
	}
	return e
}
