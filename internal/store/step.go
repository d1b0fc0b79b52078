package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Only the scheduler changes a job that a worker holds, so this means that someone else has.
var errQueueChanged = errors.New("the queue is not as the scheduler left it")

// A Step is everything that the scheduler commits at once: what has come back from the workers,
// and what goes out to them next.
type Step struct {
	Joined    []Worker
	Forgotten []uuid.UUID
	Setbacks  []Setback
	Endings   []*Ending
	Late      []LateResult
	Handouts  []Handout
	// Pins come only with Handouts.
	Pins []BatchVersion
}

// Empty tells whether there is nothing to commit.
func (s *Step) Empty() bool {
	return len(s.Joined)+len(s.Forgotten)+len(s.Setbacks)+len(s.Endings)+len(s.Late)+len(s.Handouts) == 0
}

// A Setback is an attempt that is over without a result.
type Setback struct {
	Job    QueuedJob
	Worker string
	// Runtime is the digest that the attempt was given. A job that has saved a checkpoint keeps to it.
	Runtime string
	// Cause says, in a fixed phrase, why it was lost. Without one it was handed back unstarted.
	Cause string
	// Uncharged is set for a loss that does not count against the job's attempts.
	Uncharged bool
	// Final is set when the step has an Ending for the job. Otherwise the job waits again. The store
	// clears it, and drops an Ending as LOST, if the job turns out to have attempts left.
	Final bool
}

// A LateResult is a result for an attempt that is no longer open: a repeat, or else stale.
type LateResult struct {
	ID      uuid.UUID
	Attempt int32
	State   sandqv1.State
}

// A Handout is the new attempts of one worker.
type Handout struct {
	Worker      Worker
	Assignments []*Assignment
}

// An Assignment is an attempt on its way to being committed.
type Assignment struct {
	// Job is as it will be: with the new attempt, its worker and its number.
	Job QueuedJob
	// Runtime is the digest of the runtime that will run it, and CheckerRuntime of its checker's.
	Runtime, CheckerRuntime string
	// Spec is set by the store, unless the job was not waiting after all, and is not to be sent.
	Spec []byte
}

// Commit makes a step, whole or not at all. After an error it may have been either, which only a
// new lease can tell.
func (l *Lease) Commit(ctx context.Context, step *Step) error {
	err := l.store.transact(ctx, func(t *tx) error {
		l.fence(t)
		if err := t.enrol(step.Joined, step.Forgotten); err != nil {
			return err
		}
		if err := t.reprieve(ctx, step); err != nil {
			return err
		}
		t.setBack(step.Setbacks)
		t.end(step.Endings)
		t.auditStale(step.Late)
		t.assign(step.Handouts)
		t.pinBatches(step.Pins)
		return nil
	})
	if err != nil {
		return fmt.Errorf("recording results and assignments: %w", err)
	}
	for _, e := range step.Endings {
		if e.Worker != "" && !e.Recorded {
			return fmt.Errorf("recording the result of %s: %w", e.ID, errQueueChanged)
		}
	}
	return nil
}

func (t *tx) enrol(joined []Worker, forgotten []uuid.UUID) error {
	if len(forgotten) > 0 {
		t.queue(`DELETE FROM workers WHERE id = ANY($1)`, forgotten)
		t.queue(`DELETE FROM drains WHERE worker_id = ANY($1)`, forgotten)
	}
	t.offerRuntimes(joined)
	for _, w := range joined {
		offer, err := marshal(w.Offer)
		if err != nil {
			return err
		}
		t.queue(`INSERT INTO workers (id, offer) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET offer = $2`, w.ID, offer)
	}
	return nil
}

// reprieve keeps a job from ending LOST on a count of losses that a checkpoint has since reset. It
// locks the rows, so a reset either shows here or finds its attempt over.
func (t *tx) reprieve(ctx context.Context, step *Step) error {
	var doomed []uuid.UUID
	for _, e := range step.Endings {
		if e.Outcome.GetState() == sandqv1.State_LOST {
			doomed = append(doomed, e.ID)
		}
	}
	if len(doomed) == 0 {
		return nil
	}
	var id uuid.UUID
	var left bool
	reprieved := map[uuid.UUID]bool{}
	t.queue(`SELECT id, losses + 1 < max_attempts FROM queue WHERE id = ANY($1) FOR UPDATE`, doomed).
		Query(eachRow([]any{&id, &left}, func() error {
			reprieved[id] = left
			return nil
		}))
	if err := t.flush(ctx); err != nil {
		return err
	}
	step.Endings = slices.DeleteFunc(step.Endings, func(e *Ending) bool { return reprieved[e.ID] })
	for i, s := range step.Setbacks {
		step.Setbacks[i].Final = s.Final && !reprieved[s.Job.ID]
	}
	return nil
}

func (t *tx) setBack(setbacks []Setback) {
	var ids []uuid.UUID
	var charges []int16
	var digests []string
	for _, s := range setbacks {
		var event audit.Event = audit.HandedBack{Attempt: s.Job.Attempt, Worker: s.Worker}
		var charge int16
		if s.Cause != "" {
			event = audit.Lost{Attempt: s.Job.Attempt, Worker: s.Worker, Cause: s.Cause, Uncharged: s.Uncharged}
		}
		if s.Cause != "" && !s.Uncharged {
			charge = 1
		}
		t.append(s.Job.Tenant, s.Job.ID, event)
		if !s.Final {
			ids, charges, digests = append(ids, s.Job.ID), append(charges, charge), append(digests, s.Runtime)
			t.use(s.Job.Tenant).start(-1)
		}
	}
	if len(ids) == 0 {
		return
	}
	t.queue(`
		UPDATE queue
		SET worker = '', worker_id = NULL, assignment = NULL, losses = losses + ($2::smallint[])[array_position($1, id)],
		    digest = CASE WHEN saved THEN ($3::text[])[array_position($1, id)] ELSE digest END
		WHERE id = ANY($1::uuid[]) AND assignment IS NOT NULL`, ids, charges, digests,
	).Exec(func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() != int64(len(ids)) {
			return errQueueChanged
		}
		return nil
	})
}

// A result is stale if its attempt was audited as lost. However often it comes, it is audited once.
const staleSQL = `
	SELECT late.n - 1, story.tenant, story.worker
	FROM unnest($1::uuid[], $2::integer[]) WITH ORDINALITY AS late (id, attempt, n),
	LATERAL (
		SELECT min(tenant) AS tenant, min(body::json ->> 'worker') AS worker FROM audit_entries
		WHERE execution_id = late.id AND type IN ($3, $4) AND body::json ->> 'attempt' = late.attempt::text
		HAVING bool_and(type = $3)
	) story`

func (t *tx) auditStale(late []LateResult) {
	if len(late) == 0 {
		return
	}
	var i int
	var tenant, worker string
	t.queue(staleSQL,
		column(late, func(r LateResult) uuid.UUID { return r.ID }),
		column(late, func(r LateResult) int32 { return r.Attempt }),
		audit.Lost{}.Type(), audit.Stale{}.Type(),
	).Query(eachRow([]any{&i, &tenant, &worker}, func() error {
		t.append(tenant, late[i].ID, audit.Stale{Attempt: late[i].Attempt, Worker: worker, State: late[i].State.String()})
		return nil
	}))
}

// assignSQL goes before a further condition, and assignedSQL after it.
const (
	assignSQL = `
		UPDATE queue q
		SET attempt = attempt + 1, assignment = ($3::bigint[])[` + placeSQL + `],
		    worker = ($4::text[])[` + placeSQL + `], worker_id = ($5::uuid[])[` + placeSQL + `]
		WHERE id = ANY($1::uuid[]) AND attempt + 1 = ($2::integer[])[` + placeSQL + `] AND assignment IS NULL AND NOT cancel AND `
	assignedSQL = ` RETURNING ` + placeSQL + ` - 1, (SELECT spec FROM executions e WHERE e.id = q.id), spec_mac`
)

type given struct {
	*Assignment
	to Worker
}

// assign is one statement for all the workers, since a large fleet takes only a few jobs each.
// Sessions and calls have another.
func (t *tx) assign(handouts []Handout) {
	var jobs, ofSessions []given
	for _, h := range handouts {
		for _, a := range h.Assignments {
			if a.Job.Session == uuid.Nil {
				jobs = append(jobs, given{a, h.Worker})
			} else {
				ofSessions = append(ofSessions, given{a, h.Worker})
			}
			t.expectEntries(a.Job.Tenant)
		}
	}
	t.give(jobs, false)
	t.give(ofSessions, true)
}

func (t *tx) give(all []given, ofSessions bool) {
	if len(all) == 0 {
		return
	}
	slices.SortFunc(all, func(a, b given) int {
		return cmp.Or(bytes.Compare(a.Job.ID[:], b.Job.ID[:]), cmp.Compare(a.Job.Attempt, b.Job.Attempt))
	})
	sql, args := assignSQL+`session_id IS NULL`+assignedSQL, []any{
		column(all, func(a given) uuid.UUID { return a.Job.ID }),
		column(all, func(a given) int32 { return a.Job.Attempt }),
		column(all, func(a given) int64 { return int64(a.Job.Assignment) }),
		column(all, func(a given) string { return a.to.Offer.GetName() }),
		column(all, func(a given) uuid.UUID { return a.to.ID }),
	}
	if ofSessions {
		sql, args = assignSQL+inTurn+assignedSQL, append(args, column(all, func(a given) uuid.UUID { return a.Job.Session }))
	}
	var i int
	var spec, mac []byte
	t.queue(sql, args...).Query(eachRow([]any{&i, &spec, &mac}, func() error {
		a := all[i]
		a.Spec = vouchedSpec(t.macKey, a.Job.ID, spec, mac)
		t.use(a.Job.Tenant).start(1)
		t.append(a.Job.Tenant, a.Job.ID, audit.Assigned{Attempt: a.Job.Attempt, Worker: a.to.Offer.GetName(), Runtime: a.Runtime, CheckerRuntime: a.CheckerRuntime})
		return nil
	}))
}
