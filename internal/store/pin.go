package store

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// pinTrees keeps what jobs start with until they have ended.
func (t *tx) pinTrees(jobs []*Submission) {
	var held []holding
	pins := column(jobs, func(job *Submission) uuid.UUID {
		pin := NewID()
		for _, tree := range column(job.Spec.GetFolders(), (*fleetv1.Folder).GetTree) {
			if tree != nil {
				held = append(held, holding{pin, job.By.Tenant, tree.GetDigest()})
			}
		}
		return pin
	})
	t.queue(`INSERT INTO pins (id, execution_id) SELECT unnest($1::uuid[]), unnest($2::uuid[])`,
		pins, column(jobs, func(job *Submission) uuid.UUID { return job.ID }))
	t.hold(blobsTable, held)
}

// A pin that is still needed is looked at again when it is twice as old, or in five minutes.
const unpinSQL = `
	WITH due AS MATERIALIZED (
		SELECT id, EXISTS (SELECT FROM queue WHERE queue.id = execution_id) AS needed FROM pins
		WHERE due_time <= now() ORDER BY due_time LIMIT 5000 FOR UPDATE SKIP LOCKED
	), later AS (
		UPDATE pins SET due_time = now() + least(now() - create_time, '5 minutes') WHERE id = ANY(ARRAY(SELECT id FROM due WHERE needed))
	)
	DELETE FROM pins WHERE id = ANY(ARRAY(SELECT id FROM due WHERE NOT needed)) RETURNING id`

// ReleaseFolders lets go of the content that only ended jobs and downloads needed: what they
// started with, and what a volume held before its last writer.
func (s *Store) ReleaseFolders(ctx context.Context) error {
	var due bool
	var unsettled []string
	err := s.pool.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM pins WHERE due_time <= now()),
			ARRAY(SELECT DISTINCT tenant FROM volumes WHERE writer IS NOT NULL AND NOT EXISTS (SELECT FROM queue WHERE queue.id = writer))`,
	).Scan(&due, &unsettled)
	if err == nil && due {
		err = s.transact(ctx, func(t *tx) error {
			t.queue(unpinSQL).Query(t.releaseRows)
			return nil
		})
	}
	for i := 0; err == nil && i < len(unsettled); i++ {
		err = s.transact(ctx, func(t *tx) error {
			t.takeVolumes(unsettled[i])
			return nil
		})
	}
	if err != nil {
		return fmt.Errorf("releasing folders: %w", err)
	}
	return nil
}
