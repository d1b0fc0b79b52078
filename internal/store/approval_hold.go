package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A held job has a queue row like any other that waits, so quotas, cancels and volumes need know
// nothing of approval. The row is in a lane that the scheduler never reads, and in one class, which
// puts a tenant's held jobs in order of id in the index of waiting ones.
const (
	heldLane = "2"
	isHeld   = " lane = " + heldLane + " "

	expiriesPerPage = 500
)

// heldMAC is not the one that a worker is sent a spec for. So a job that someone moves into the
// scheduler's sight does not run, and only approval, which is on record, gives it the other.
func heldMAC(key []byte, id uuid.UUID, spec []byte) []byte {
	return audit.MAC(key, slices.Concat([]byte("held "), id[:], spec))[:16]
}

// Held tells whether the job has to wait for an approver.
func (j *Submission) Held() bool { return j.Refusal == "" && !j.ApproveBy.IsZero() }

const withholdSQL = `
	WITH places AS (
		INSERT INTO awaiting (id, expire_time, class, lane)
		SELECT id, ($2::timestamptz[])[` + placeSQL + `], class, lane FROM queue q WHERE id = ANY($1::uuid[])
	)
	UPDATE queue q SET` + isHeld + `, class = 0, spec_mac = ($3::bytea[])[` + placeSQL + `] WHERE id = ANY($1::uuid[])`

// withhold takes the held ones among jobs that were just queued out of the scheduler's sight.
func (t *tx) withhold(queued []*Submission) {
	var held []*Submission
	for _, job := range queued {
		if job.Held() {
			held = append(held, job)
			t.append(job.By.Tenant, job.ID, audit.Held{ExpireTime: job.ApproveBy.UTC()})
		}
	}
	if len(held) == 0 {
		return
	}
	slices.SortFunc(held, func(a, b *Submission) int { return slices.Compare(a.ID[:], b.ID[:]) })
	t.queue(withholdSQL,
		column(held, func(j *Submission) uuid.UUID { return j.ID }),
		column(held, func(j *Submission) time.Time { return j.ApproveBy }),
		column(held, func(j *Submission) []byte { return heldMAC(t.macKey, j.ID, j.encoded.spec) }))
}

// A row that another transaction has is being decided or cancelled, and is left for the next turn.
const lapsedSQL = `
	WITH due AS MATERIALIZED (
		SELECT id FROM awaiting WHERE expire_time <= now() ORDER BY expire_time LIMIT $1 FOR UPDATE SKIP LOCKED
	), held AS MATERIALIZED (
		SELECT id, tenant, batch_id FROM queue WHERE id = ANY(ARRAY(SELECT id FROM due)) AND` + isHeld + `FOR UPDATE SKIP LOCKED
	), gone AS (
		DELETE FROM awaiting WHERE id = ANY(ARRAY(
			SELECT id FROM held UNION ALL SELECT id FROM due WHERE NOT EXISTS (SELECT FROM queue WHERE queue.id = due.id AND` + isHeld + `OFFSET 0)))
		RETURNING id, expire_time
	)
	SELECT id, expire_time, coalesce(tenant, ''), batch_id FROM gone LEFT JOIN held USING (id)`

// ExpireApprovals rejects some of the held jobs whose time is up, and tells whether there may be more.
// Several gateways may call it at once.
func (s *Store) ExpireApprovals(ctx context.Context) (ended []*Ending, more bool, err error) {
	var due bool
	if err = s.pool.QueryRow(ctx, `SELECT coalesce(min(expire_time) <= now(), false) FROM awaiting`).Scan(&due); err == nil && due {
		err = s.transact(ctx, func(t *tx) error {
			var e Ending
			var limit time.Time
			var seen int
			t.queue(lapsedSQL, expiriesPerPage).Query(eachRow([]any{&e.ID, &limit, &e.Tenant, &e.Batch}, func() error {
				if seen++; e.Tenant != "" {
					t.append(e.Tenant, e.ID, audit.ApprovalExpired{ExpireTime: limit.UTC()})
					e.Outcome = fleetv1.Unrun(sandqv1.State_REJECTED, "it needed approval, and nobody decided by "+limit.UTC().Format(time.RFC3339)+
						"; it did not run. Submit it again when an approver is at hand")
					ended = append(ended, new(e))
				}
				return nil
			}))
			if err := t.flush(ctx); err != nil {
				return err
			}
			t.end(ended)
			more = seen == expiriesPerPage
			return nil
		})
	}
	if err != nil {
		return nil, false, fmt.Errorf("expiring approvals: %w", err)
	}
	return ended, more, nil
}
