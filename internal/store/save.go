package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const keptCheckpoints = 2

// ErrSavedMeanwhile refuses a save that another of the same attempt has overtaken.
var ErrSavedMeanwhile = errors.New("the folders were saved by another call meanwhile; save again")

// A Save is an attempt's folders as they stand, and the changes on their way to being stored.
type Save struct {
	// Before has the folders as they were last saved, or else as the job's Spec names them.
	Before []*fleetv1.Folder
	// Number is that of the execution's last save, or 0.
	Number  int32
	Changes []Change
}

// A Change is a folder that differs from before.
type Change struct {
	// Folder is its place in the Spec.
	Folder int
	// Draft has the tree, and holds the chunks of its files. Both are nil for an empty folder.
	Draft      *Draft
	Tree       *fleetv1.Content
	Size, Room int64
	Files      int32
}

// LastSave reads an attempt's folders. Without a checkpoint each attempt starts afresh, so what an
// earlier one saved does not count.
func (s *Store) LastSave(ctx context.Context, a *Attempt) (*Save, error) {
	save := &Save{Before: a.Spec.GetFolders()}
	var attempt int32
	var folders []byte
	err := s.pool.QueryRow(ctx, `SELECT number, attempt, folders FROM saves WHERE execution_id = $1 ORDER BY number DESC LIMIT 1`,
		a.Execution).Scan(&save.Number, &attempt, &folders)
	if err == nil && (a.Spec.GetSaving() != nil || attempt == a.Number) {
		save.Before, err = decodeFolders(folders)
	}
	if noRows(err, nil) != nil {
		return nil, fmt.Errorf("reading the last save of %s: %w", a.Execution, err)
	}
	return save, nil
}

func decodeFolders(encoded []byte) ([]*fleetv1.Folder, error) {
	var spec fleetv1.Spec
	err := proto.Unmarshal(encoded, &spec)
	return spec.GetFolders(), err
}

// CommitSave stores all of a save's changes, or none. Of a job with a checkpoint, it also forgives
// the attempts lost so far.
func (s *Store) CommitSave(ctx context.Context, a *Attempt, save *Save) error {
	after := proto.CloneOf(&fleetv1.Spec{Folders: save.Before})
	var drafts []*Draft
	for _, c := range save.Changes {
		after.Folders[c.Folder].Tree, after.Folders[c.Folder].Room = c.Tree, c.Room
		if c.Draft != nil {
			drafts = append(drafts, c.Draft)
		}
	}
	encoded, err := marshal(after)
	if err != nil {
		return err
	}
	number := save.Number + 1
	err = s.transact(ctx, func(t *tx) error {
		// This is the slow part, so it comes before the queue's row is taken from the scheduler.
		t.publish(drafts...)
		for _, c := range save.Changes {
			t.insertSnapshot(a, number, c)
		}
		t.during(a)
		t.expectEntries(a.Tenant)
		t.queue(`
			INSERT INTO saves (execution_id, number, attempt, folders) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING
			RETURNING (SELECT salt FROM executions WHERE id = $1)`, a.Execution, number, a.Number, encoded,
		).QueryRow(func(row pgx.Row) error {
			var salt []byte
			if err := row.Scan(&salt); err != nil {
				return noRows(err, ErrSavedMeanwhile)
			}
			t.append(a.Tenant, a.Execution, savedEvent(a.Number, number, after.GetFolders(), audit.Salt(salt)))
			return nil
		})
		t.dropSnapshots(`id = ANY(ARRAY(
			SELECT id FROM (
				SELECT id, volume, row_number() OVER (PARTITION BY volume ORDER BY save DESC) AS age FROM snapshots WHERE execution_id = $1
			) own WHERE age > CASE volume WHEN '' THEN $2 ELSE 1 END))`, a.Execution, keptCheckpoints)
		if a.Spec.GetSaving() != nil {
			t.queue(`UPDATE queue SET losses = 0, saved = true WHERE id = $1 AND (losses > 0 OR NOT saved)`, a.Execution)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("saving the folders of %s: %w", a.Execution, err)
	}
	return nil
}

func (t *tx) insertSnapshot(a *Attempt, save int32, c Change) {
	id := NewID()
	t.holdBlobs(a.Tenant, id, c.Tree)
	t.queue(`
		INSERT INTO snapshots (id, execution_id, attempt, save, resumed, volume, tree, tree_size, size, room, files, save_time, tenant, principal)
		SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, now(), tenant, principal FROM executions WHERE id = $2`,
		id, a.Execution, a.Number, save, a.Spec.GetSaving() != nil, a.Spec.GetFolders()[c.Folder].GetVolume(),
		c.Tree.GetDigest(), c.Tree.GetSize(), c.Size, c.Room, c.Files)
}
