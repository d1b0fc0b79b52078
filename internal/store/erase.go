package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// The most that a list in an erasure's report holds.
const maxReported = 100

// An Erasure chooses the executions that match all of its first three fields that are set.
type Erasure struct {
	Executions []uuid.UUID
	EndUser    string
	Labels     map[string]string

	Reason string
	DryRun bool
}

// An eraser carries one erasure through, a group to a transaction. The log's head is taken only at
// the end of each, so the tenant's jobs go on meanwhile.
type eraser struct {
	Erasure
	store  *Store
	by     Actor
	id     uuid.UUID
	report *sandqv1.EraseContentResponse
	shared sharedBlobs
	// recorded tells whether the trail has an entry of it yet.
	recorded bool
}

// Erase removes the content of the chosen executions that have ended and are under no hold. Unless
// it is a dry run it is recorded, even if it finds nothing.
func (s *Store) Erase(ctx context.Context, by Actor, erasure Erasure) (*sandqv1.EraseContentResponse, error) {
	e := &eraser{Erasure: erasure, store: s, by: by, id: NewID(), report: &sandqv1.EraseContentResponse{}, shared: sharedBlobs{}}
	steps := []func(context.Context) error{e.check, e.executions, e.mentions, e.reportShared}
	if !e.DryRun {
		steps = append(steps, e.finish)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("erasing: %w", err)
		}
	}
	return e.report, nil
}

func (e *eraser) check(ctx context.Context) error {
	return e.store.transact(ctx, func(t *tx) error {
		t.requireExecutions(e.by.Tenant, e.Executions)
		return nil
	})
}

func (e *eraser) executions(ctx context.Context) error {
	for after := uuid.Nil; ; {
		q := &search{}
		q.where(true, "tenant = ?", e.by.Tenant)
		q.where(len(e.Executions) > 0, "id = ANY(?)", e.Executions)
		q.where(e.EndUser != "", "end_user = ?", e.EndUser)
		q.where(len(e.Labels) > 0, "labels @> ?", e.Labels)
		q.where(after != uuid.Nil, "id > ?", after)
		ids, err := find(ctx, e.store, q, `SELECT id FROM executions`, "id", audit.MaxListed, pgx.RowTo[uuid.UUID])
		if err == nil && len(ids) > 0 {
			err = e.store.transact(ctx, func(t *tx) error { return e.group(ctx, t, ids) })
		}
		if err != nil || len(ids) < audit.MaxListed {
			return err
		}
		after = ids[len(ids)-1]
	}
}

func (e *eraser) group(ctx context.Context, t *tx, ids []uuid.UUID) error {
	var found []candidate
	t.lockRetention(e.by.Tenant)
	t.queue(candidatesSQL(`e.id = ANY($1) ORDER BY e.id`, `r.id IS NOT NULL`), ids).Query(intoSlice(&found, scanCandidate))
	if err := t.flush(ctx); err != nil {
		return err
	}
	var erased []uuid.UUID
	for _, c := range found {
		switch {
		case c.Hold != uuid.Nil:
			e.report.Held++
			mention(&e.report.HoldIds, c.Hold.String())
		case !c.Ended:
			e.report.Unfinished++
			mention(&e.report.UnfinishedIds, c.ID.String())
		default:
			e.report.Erased++
			erased = append(erased, c.ID)
		}
	}
	if len(erased) == 0 {
		return nil
	}
	if err := e.noteShared(ctx, t, erased); err != nil || e.DryRun {
		return err
	}
	if err := t.removeContent(ctx, e.by.Tenant, erased, e.record(t, erased, nil)); err != nil {
		return err
	}
	t.queue(forgetBatchRequestsSQL, erased)
	return nil
}

// A batch's request id is shared by its jobs, and goes with the last of them. Erasure goes forwards
// through a batch, so one that has a job left tells soonest from its end.
const forgetBatchRequestsSQL = `
	UPDATE batches SET request_hash = NULL WHERE id = ANY(ARRAY(
		SELECT id FROM batches b
		WHERE id = ANY(ARRAY(SELECT DISTINCT batch_id FROM executions WHERE id = ANY($1))) AND request_hash IS NOT NULL
			AND (SELECT true FROM executions e WHERE e.batch_id = b.id AND removal IS NULL ORDER BY batch_index DESC LIMIT 1) IS NULL
		ORDER BY id FOR NO KEY UPDATE))`

func mention(list *[]string, item string) {
	if len(*list) < maxReported && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

func (e *eraser) record(t *tx, executions []uuid.UUID, values []audit.Commitment) (removal uuid.UUID) {
	tenant := e.by.Tenant
	event := audit.ContentErased{
		By: t.actor(tenant, e.by), Erasure: e.id, Reason: t.conceal(tenant, "reason", e.Reason), Executions: executions, Values: values,
	}
	for field, size := range map[string]int{"execution_ids": len(e.Executions), "end_user": len(e.EndUser), "labels": len(e.Labels)} {
		if size > 0 {
			event.ChosenBy = append(event.ChosenBy, field)
		}
	}
	slices.Sort(event.ChosenBy)
	e.recorded = true
	return t.recordRemoval(tenant, event)
}

// finish deletes the released chunks now, rather than a moment after the answer.
func (e *eraser) finish(ctx context.Context) (err error) {
	e.report.Id = e.id.String()
	if !e.recorded {
		return e.store.transact(ctx, func(t *tx) error {
			e.record(t, nil, nil)
			return nil
		})
	}
	for progress := true; progress && err == nil; {
		progress, err = e.store.Collect(ctx)
	}
	return err
}
