package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// checkCall also gives the job back with what it inherits from its session.
func (s *service) checkCall(ctx context.Context, job *sandqv1.Job) (*sandqv1.Job, *check.Checked, error) {
	session, err := s.ownSession(ctx, job.GetSessionId())
	if err != nil {
		return nil, nil, err
	}
	checked, err := check.Call(job, session, callerOf(ctx).Tenant.GetCeiling())
	// So a hold or an erasure that finds the session by these finds its calls too.
	if err == nil && (len(session.GetLabels()) > 0 || session.GetEndUser() != "") {
		job = proto.CloneOf(job)
		job.EndUser = cmp.Or(job.GetEndUser(), session.GetEndUser())
		if len(job.GetLabels()) == 0 {
			job.Labels = session.GetLabels()
		}
	}
	return job, checked, err
}

// ownSession finds a session of the caller's, whatever its roles. Its state may be out of date.
func (s *service) ownSession(ctx context.Context, text string) (*sandqv1.Session, error) {
	id, err := readID("session", text)
	if err != nil {
		return nil, err
	}
	own := callerOf(ctx).actor.Own()
	if known := s.sessions.find(own.Tenant, own.Principal, id); known != nil {
		return known, nil
	}
	e, err := s.readSession(ctx, own, id)
	if err != nil {
		return nil, err
	}
	session := presentSession(e)
	s.sessions.add(own.Tenant, id, session)
	return session, nil
}

// readSession reads the execution that is a session. Any other is not found.
func (s *service) readSession(ctx context.Context, scope store.Scope, id uuid.UUID) (store.Execution, error) {
	e, err := s.store.Execution(ctx, scope, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && e.Head.GetSessionId() != e.Head.GetId() {
		return store.Execution{}, fmt.Errorf("session %s: %w", id, store.ErrNotFound)
	}
	return e, err
}

func presentSession(e store.Execution) *sandqv1.Session {
	h := e.Head
	session := &sandqv1.Session{
		Id: h.GetId(), State: sandqv1.SessionState_OPENING, Runtime: h.GetRuntime(), Limits: h.GetLimits(), Labels: h.GetLabels(),
		CreateTime: h.GetCreateTime(), FinishTime: h.GetFinishTime(), Principal: h.GetPrincipal(), EndUser: h.GetEndUser(), Worker: h.GetWorker(),
	}
	switch {
	case e.Outcome != nil:
		session.State, session.Message = sandqv1.SessionState_ENDED, e.Outcome.WhySessionEnded()
	case h.GetState() == sandqv1.State_RUNNING:
		session.State = sandqv1.SessionState_OPEN
	}
	return session
}
