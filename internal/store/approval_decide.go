package store

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Why a decision is not taken.
var (
	ErrNotAwaiting = errors.New("it is not awaiting approval")
	ErrOwnJob      = errors.New("you submitted it, so an approver who is another principal has to decide")
	ErrJobAltered  = errors.New("the stored job is not the one that was accepted; tell whoever runs this service")
)

// Whoever has the queue row first settles a race of decisions, cancels and expiry.
const lockHeldSQL = `
	SELECT q.batch_id, q.max_attempts, q.spec_mac, e.principal, e.language, e.spec
	FROM queue q JOIN executions e ON e.id = q.id
	WHERE q.id = $1 AND q.tenant || '' = $2 AND q.lane + 0 = ` + heldLane + `
		AND (SELECT expire_time FROM awaiting WHERE id = $1) > now()
	FOR UPDATE OF q`

// decide calls then with a job that is locked and awaits approval, unless it is the approver's own.
// intact tells whether the job is as it was accepted.
func (s *Store) decide(ctx context.Context, by Actor, id uuid.UUID, then func(t *tx, job *Submission, intact bool) error) error {
	err := s.transact(ctx, func(t *tx) error {
		job := &Submission{ID: id, By: Actor{Tenant: by.Tenant}, Spec: &fleetv1.Spec{}}
		var mac []byte
		t.queue(lockHeldSQL, id, by.Tenant).QueryRow(func(row pgx.Row) error {
			return noRows(row.Scan(&job.Position.Batch, &job.MaxAttempts, &mac, &job.By.Principal, &job.Language, &job.encoded.spec), ErrNotAwaiting)
		})
		if err := t.flush(ctx); err != nil {
			return err
		}
		if job.By.Principal == by.Principal {
			return ErrOwnJob
		}
		return then(t, job, hmac.Equal(mac, heldMAC(t.macKey, id, job.encoded.spec)) && proto.Unmarshal(job.encoded.spec, job.Spec) == nil)
	})
	if err != nil {
		return fmt.Errorf("execution %s: %w", id, err)
	}
	return nil
}

func (t *tx) decision(by Actor, reason string) audit.Approved {
	return audit.Approved{By: t.actor(by.Tenant, by), Reason: t.conceal(by.Tenant, "reason", reason)}
}

const releaseSQL = `
	WITH place AS (DELETE FROM awaiting WHERE id = $1 RETURNING lane, class)
	UPDATE queue SET (lane, class) = (SELECT lane, class FROM place), spec_mac = $2 WHERE id = $1`

// Approve puts a held job of the approver's tenant in the queue, in the place that its age gives it.
// It returns as much of the job as the scheduler needs to be told.
func (s *Store) Approve(ctx context.Context, by Actor, id uuid.UUID, reason string) (approved *Submission, err error) {
	err = s.decide(ctx, by, id, func(t *tx, job *Submission, intact bool) error {
		if !intact {
			return ErrJobAltered
		}
		approved = job
		t.queue(releaseSQL, id, specMAC(t.macKey, id, job.encoded.spec))
		t.append(by.Tenant, id, t.decision(by, reason))
		return nil
	})
	return approved, err
}

// Deny rejects a held job of the approver's tenant.
func (s *Store) Deny(ctx context.Context, by Actor, id uuid.UUID, reason string) (ending *Ending, err error) {
	err = s.decide(ctx, by, id, func(t *tx, job *Submission, _ bool) error {
		outcome := fleetv1.Unrun(sandqv1.State_REJECTED, fmt.Sprintf("the approver %s denied it, and it did not run: %s", by.Principal, reason))
		ending = &Ending{ID: id, Tenant: by.Tenant, Batch: job.Position.Batch, Outcome: outcome}
		t.queue(`DELETE FROM awaiting WHERE id = $1`, id)
		t.append(by.Tenant, id, audit.Denied(t.decision(by, reason)))
		t.end([]*Ending{ending})
		return nil
	})
	return ending, err
}
