package scheduler

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// announce tells workers and gateways of a step that has been committed.
func (t *term) announce(step *store.Step) {
	t.Bus.Finished(finished(step.Endings))
	now := time.Now()
	var opened [][]byte
	for _, handout := range step.Handouts {
		assignments := make([]*fleetv1.Assignment, 0, len(handout.Assignments))
		for _, a := range handout.Assignments {
			if a.Spec == nil {
				continue
			}
			assignments = append(assignments, t.assignment(a.Job, a.Spec, now))
			if a.Job.Hosts {
				opened = append(opened, a.Job.ID[:])
			}
		}
		t.Bus.Assign(handout.Worker.ID, assignments)
	}
	if len(opened) > 0 {
		t.Bus.Finished(&fleetv1.Finished{OpenedSessions: opened})
	}
	for _, w := range step.Joined {
		t.Logger.Info("a worker joined", "worker", w.Offer.GetName(), "cpus", w.Offer.GetCpus(), "memory_mb", w.Offer.GetMemoryMb())
	}
}

// resend repeats assignments as the attempts they already are, so nothing is charged or audited.
func (t *term) resend(ctx context.Context, worker uuid.UUID, jobs []store.QueuedJob) error {
	if len(jobs) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ids := make([]uuid.UUID, len(jobs))
	for i, job := range jobs {
		ids[i] = job.ID
	}
	specs, err := t.lease.Specs(ctx, ids)
	if err != nil {
		return err
	}
	now := time.Now()
	assignments := make([]*fleetv1.Assignment, len(jobs))
	for i, job := range jobs {
		assignments[i] = t.assignment(job, specs[job.ID], now)
	}
	t.Bus.Assign(worker, assignments)
	return nil
}

func (t *term) assignment(job store.QueuedJob, spec []byte, now time.Time) *fleetv1.Assignment {
	return &fleetv1.Assignment{
		Number:      job.Assignment,
		ExecutionId: job.ID[:],
		Attempt:     job.Attempt,
		Tenant:      job.Tenant,
		Spec:        spec,
		Interactive: job.Lane == store.InteractiveLane,
		Once:        job.MaxAttempts == 1,
		Token:       t.Keys.Token(job.ID, job.Attempt),
		// The one place where two machines' clocks meet: the gateway's made the id.
		Waited: durationpb.New(max(0, now.Sub(store.CreateTime(job.ID)))),
	}
}

func finished(endings []*store.Ending) *fleetv1.Finished {
	notice := &fleetv1.Finished{}
	var batches []uuid.UUID
	for _, e := range endings {
		switch {
		case !e.Recorded:
		case e.Batch == uuid.Nil:
			notice.Executions = append(notice.Executions, &fleetv1.FinishedExecution{
				ExecutionId: e.ID[:], Outcome: e.Outcome, Attempt: e.Attempt, Worker: e.Worker, FinishTime: timestamppb.New(e.FinishTime),
			})
		case !slices.Contains(batches, e.Batch):
			batches = append(batches, e.Batch)
			notice.BatchIds = append(notice.BatchIds, e.Batch[:])
		}
	}
	return notice
}
