package gateway

import (
	"context"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// openingWait is how long CreateSession waits for a worker.
const openingWait = 5 * time.Second

func (s *service) CreateSession(ctx context.Context, request *sandqv1.CreateSessionRequest) (*sandqv1.Session, error) {
	submission, err := s.sessionSubmission(ctx, request)
	if err == nil {
		err = s.submit(ctx, submission)
	}
	if err == nil && submission.Stored {
		return s.awaitOpening(ctx, submission.ID)
	}
	id, err := s.original(ctx, request, err)
	if err != nil {
		return nil, err
	}
	return s.awaitOpening(ctx, id)
}

func (s *service) sessionSubmission(ctx context.Context, request *sandqv1.CreateSessionRequest) (*store.Submission, error) {
	if err := check.RequestID(request.GetRequestId()); err != nil {
		return nil, err
	}
	job := check.SessionJob(request, callerOf(ctx).Tenant.GetCeiling())
	submission, err := s.submission(ctx, s.ownFiles(ctx), time.Now(), &intake{job: job, opens: request})
	if err != nil {
		return nil, err
	}
	return submission, setRequest(submission, request)
}

// awaitOpening is what lets a caller learn at once that there is no room.
func (s *service) awaitOpening(ctx context.Context, id uuid.UUID) (*sandqv1.Session, error) {
	opened, stopOpened := s.waiters.openings.watch(id)
	defer stopOpened()
	ended, stopEnded := s.waiters.executions.watch(id)
	defer stopEnded()
	own := callerOf(ctx).actor.Own()
	e, err := s.readSession(ctx, own, id)
	if err == nil && e.Head.GetState() == sandqv1.State_QUEUED {
		select {
		case <-opened:
		case <-ended:
		case <-time.After(openingWait):
		case <-s.waiters.dismissed:
		case <-ctx.Done():
		}
		e, err = s.readSession(ctx, own, id)
	}
	switch {
	case err != nil:
		return nil, err
	case e.Head.GetState() == sandqv1.State_REJECTED && e.Outcome.GetLimitHit() == sandqv1.Limit_MEMORY:
		return nil, status.Error(codes.ResourceExhausted, e.Outcome.GetMessage())
	case e.Head.GetState() == sandqv1.State_REJECTED:
		return nil, status.Error(codes.FailedPrecondition, e.Outcome.GetMessage())
	}
	session := presentSession(e)
	s.sessions.add(own.Tenant, id, session)
	return session, nil
}

func (s *service) GetSession(ctx context.Context, request *sandqv1.GetSessionRequest) (*sandqv1.Session, error) {
	id, err := readID("session", request.GetId())
	if err != nil {
		return nil, err
	}
	e, err := s.readSession(ctx, callerOf(ctx).scope, id)
	if err != nil {
		return nil, err
	}
	return presentSession(e), nil
}

func (s *service) ListSessions(ctx context.Context, request *sandqv1.ListSessionsRequest) (*sandqv1.ListSessionsResponse, error) {
	var before uuid.UUID
	p, err := readPage(request, len(before))
	if err != nil {
		return nil, err
	}
	if copy(before[:], p.after); request.GetPageSize() == 0 {
		p.size = maxPageSize
	}
	found, err := s.store.Sessions(ctx, callerOf(ctx).scope, before, p.size+1)
	if err != nil {
		return nil, err
	}
	reply := &sandqv1.ListSessionsResponse{}
	found, reply.NextPageToken = cutPage(p, found, func(e store.Execution) []byte { return new(uuid.MustParse(e.Head.GetId()))[:] })
	for _, e := range found {
		reply.Sessions = append(reply.Sessions, presentSession(e))
	}
	return reply, nil
}

func (s *service) CloseSession(ctx context.Context, request *sandqv1.CloseSessionRequest) (*sandqv1.Session, error) {
	id, err := readID("session", request.GetId())
	if err != nil {
		return nil, err
	}
	ended, stop := s.waiters.executions.watch(id)
	defer stop()
	who := callerOf(ctx)
	e, err := s.readSession(ctx, who.scope, id)
	if err != nil {
		return nil, err
	}
	if e.Outcome == nil {
		cancelled, err := s.store.Cancel(ctx, who.actor, who.scope, id)
		if err != nil {
			return nil, err
		}
		s.announce(cancelled)
		if _, err := s.waiters.await(ctx, ended, id); err != nil {
			return nil, err
		}
		if e, err = s.readSession(ctx, who.scope, id); err != nil {
			return nil, err
		}
	}
	return presentSession(e), nil
}
