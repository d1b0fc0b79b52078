package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const pulseInterval = 250 * time.Millisecond

var errNoNATS = errors.New("NATS does not answer")

// listen turns messages into events until ctx ends.
func (t *term) listen(ctx context.Context) error {
	// A consumer of its own, so that a deposed leader takes no message from this one.
	name := uuid.NewString()
	err := errors.Join(
		t.Bus.OnSubmitted(ctx, name, relay(ctx, t, t.submitted)),
		t.Bus.OnReports(ctx, name, relay(ctx, t, t.reported)),
		t.Bus.OnHeartbeat(ctx, relay(ctx, t, t.heartbeat)),
		t.Bus.OnCancelled(ctx, func() { t.post(ctx, t.survey) }))
	if err != nil {
		return err
	}
	t.Bus.CallRoll()
	go t.pulse(ctx)
	return nil
}

func relay[M any](ctx context.Context, t *term, handle func(context.Context, M) error) func(M) {
	return func(message M) {
		t.post(ctx, func(ctx context.Context) error { return handle(ctx, message) })
	}
}

func (t *term) post(ctx context.Context, e event) {
	select {
	case t.events <- e:
	case <-ctx.Done():
	}
}

// pulse is the only clock by which a worker can be found silent. It ticks once for each round trip
// to NATS that the term gets to handle, so it stands still while the scheduler is cut off, paused
// or stuck on Postgres.
func (t *term) pulse(ctx context.Context) {
	handled := make(chan struct{}, 1)
	for reached := time.Now(); ctx.Err() == nil; {
		err := t.Bus.Ping(ctx)
		if err == nil {
			reached = time.Now()
		}
		cutOff := time.Since(reached) > leaseDuration
		t.post(ctx, func(context.Context) error {
			handled <- struct{}{}
			if cutOff {
				return errNoNATS
			}
			if err == nil {
				for _, name := range t.plan.Elapse(pulseInterval) {
					t.Logger.Warn("gave a silent worker up for dead", "worker", name)
				}
			}
			return nil
		})
		select {
		case <-handled:
		case <-ctx.Done():
		}
		select {
		case <-time.After(pulseInterval):
		case <-ctx.Done():
		}
	}
}

func (t *term) submitted(_ context.Context, notice *fleetv1.Submitted) error {
	t.urgent = true
	t.plan.Allow(notice.GetTenant(), notice.GetQuota())
	job := notice.GetJob()
	if len(job.GetExecutionId()) != len(uuid.Nil) {
		line := store.Line{Tenant: notice.GetTenant(), Lane: store.BatchLane}
		for _, front := range notice.GetFronts() {
			first, _ := uuid.FromBytes(front.GetFirstId()) // Without one, the class is read from its start.
			t.plan.Waiting(store.Front{Line: line, Class: store.Class(front.GetClass()), From: first})
		}
		return nil
	}
	id := uuid.UUID(job.GetExecutionId())
	var session uuid.UUID
	copy(session[:], job.GetSessionId())
	t.plan.Submitted(store.QueuedJob{
		ID:   id,
		Line: store.Line{Tenant: notice.GetTenant(), Lane: store.InteractiveLane},
		Need: store.Need{
			Runtime: job.GetRuntime(), Checker: job.GetCheckerRuntime(),
			CPUs: job.GetCpus(), MemoryMB: job.GetMemoryMb(), DiskMB: job.GetDiskMb(), Labels: job.GetWorkerLabels(),
			Session: session, Hosts: session == id,
		},
		MaxAttempts: job.GetMaxAttempts(),
	})
	return nil
}

func (t *term) reported(_ context.Context, reports *fleetv1.Reports) error {
	t.urgent = t.urgent || reports.GetUrgent()
	now := time.Now()
	worker, _ := uuid.FromBytes(reports.GetWorkerId()) // A bad id matches no worker.
	if reports.GetDraining() {
		t.plan.Drain(worker)
	}
	for _, report := range reports.GetReports() {
		// A subject does not prove who sent a report. Only the attempt's own worker has its token.
		id, attempt, ok := t.Keys.OpenToken(report.GetToken())
		if !ok {
			t.Logger.Warn("dropped a report without its attempt's token", "worker_id", worker)
			continue
		}
		t.plan.Report(worker, id, attempt, report, now)
	}
	return nil
}

func (t *term) heartbeat(ctx context.Context, beat *fleetv1.Heartbeat) error {
	var missing []store.QueuedJob
	worker, err := uuid.FromBytes(beat.GetWorkerId())
	if err == nil {
		missing, err = t.plan.Heartbeat(worker, beat, time.Now())
	}
	if err != nil {
		if err.Error() != t.unheeded {
			t.Logger.Warn("not heeding a worker", "worker", beat.GetOffer().GetName(), "error", err)
		}
		t.unheeded = err.Error()
		return nil
	}
	t.Bus.Direct(worker, t.plan.Directive(worker))
	return t.resend(ctx, worker, missing)
}
