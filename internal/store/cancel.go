package store

import (
	"context"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Cancelled is what a request to cancel came to.
type Cancelled struct {
	// Ended are the jobs that were waiting.
	Ended []*Ending
	// Flagged tells whether a worker holds any of the others, which the scheduler must now stop.
	Flagged bool
}

// A liveJob is a locked queue row.
type liveJob struct {
	ID, Batch      uuid.UUID
	Tenant, Worker string
	Attempt        int32
	Cancel         bool
	Unapproved     bool
}

const liveJobColumns = ` id, batch_id, tenant, worker, attempt, cancel,` + isHeld

func collectLiveJobs(into *[]liveJob) func(pgx.Rows) error {
	return intoSlice(into, pgx.RowToStructByPos[liveJob])
}

func (t *tx) cancel(jobs []liveJob, by audit.Actor) (c Cancelled) {
	var held []uuid.UUID
	for _, job := range jobs {
		if job.Cancel {
			continue
		}
		t.append(job.Tenant, job.ID, audit.Cancelled{By: by})
		if job.Worker != "" {
			held = append(held, job.ID)
			continue
		}
		outcome := fleetv1.Unrun(sandqv1.State_CANCELLED, "cancelled while it waited for a worker")
		if job.Unapproved {
			outcome.Message = "cancelled while it waited for approval"
		}
		c.Ended = append(c.Ended, &Ending{ID: job.ID, Tenant: job.Tenant, Batch: job.Batch, Attempt: job.Attempt, Outcome: outcome})
	}
	t.end(c.Ended)
	if c.Flagged = len(held) > 0; c.Flagged {
		t.queue(`UPDATE queue SET cancel = true WHERE id = ANY($1)`, held)
	}
	return c
}

// Cancel ends an execution that waits, and flags one that a worker holds. Any other, and one
// outside the scope, is left as it is.
func (s *Store) Cancel(ctx context.Context, by Actor, scope Scope, id uuid.UUID) (c Cancelled, err error) {
	err = s.transact(ctx, func(t *tx) error {
		var jobs []liveJob
		t.queue(`SELECT`+liveJobColumns+`FROM queue
			WHERE id = $1 AND NOT cancel AND EXISTS (SELECT FROM executions e WHERE`+executionInScope+`) FOR UPDATE`,
			id, scope.Tenant, scope.Principal).Query(collectLiveJobs(&jobs))
		if err := t.flush(ctx); err != nil || len(jobs) == 0 {
			return err
		}
		c = t.cancel(jobs, t.actor(scope.Tenant, by))
		return nil
	})
	if err != nil {
		return Cancelled{}, fmt.Errorf("cancelling %s: %w", id, err)
	}
	return c, nil
}
