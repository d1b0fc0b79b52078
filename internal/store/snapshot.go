package store

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A snapshotRow is a snapshot, or with a nil id the want of one in an outer join.
type snapshotRow struct {
	id, execution        uuid.UUID
	saveTime             time.Time
	attempt, files       int32
	size, room, treeSize int64
	tree                 []byte
}

const snapshotColumns = `
	s.id, s.execution_id, coalesce(s.save_time, 'epoch'), coalesce(s.attempt, 0), coalesce(s.files, 0),
	coalesce(s.size, 0), coalesce(s.room, 0), coalesce(s.tree_size, 0), s.tree `

func (r *snapshotRow) targets() []any {
	return []any{&r.id, &r.execution, &r.saveTime, &r.attempt, &r.files, &r.size, &r.room, &r.treeSize, &r.tree}
}

func (r *snapshotRow) public() *sandqv1.Snapshot {
	if r.id == uuid.Nil {
		return nil
	}
	return &sandqv1.Snapshot{
		Id: r.id.String(), SaveTime: timestamppb.New(r.saveTime), ExecutionId: r.execution.String(), Attempt: r.attempt, Size: r.size, Files: r.files,
	}
}

func (r *snapshotRow) content() *fleetv1.Content {
	if len(r.tree) == 0 {
		return nil
	}
	return &fleetv1.Content{Digest: r.tree, Size: r.treeSize}
}

// Checkpoints reads an execution's, newest first. The caller has checked whose execution it is.
func (s *Store) Checkpoints(ctx context.Context, id uuid.UUID) (checkpoints []*sandqv1.Snapshot, err error) {
	var r snapshotRow
	rows, _ := s.pool.Query(ctx, `SELECT`+snapshotColumns+`FROM snapshots s WHERE execution_id = $1 AND volume = '' ORDER BY save DESC`, id)
	if _, err = pgx.ForEachRow(rows, r.targets(), func() error {
		checkpoints = append(checkpoints, r.public())
		return nil
	}); err != nil {
		return nil, fmt.Errorf("reading the checkpoints of %s: %w", id, err)
	}
	return checkpoints, nil
}

// A checkpoint is in the scope of its execution, and a volume in that of the whole tenant.
const findSnapshotSQL = `
	SELECT` + snapshotColumns + `FROM snapshots s
	WHERE (id = $1 OR execution_id = $1 AND volume = '') AND tenant = $2 AND (volume <> '' OR $3 IN ('', principal))
	ORDER BY save DESC LIMIT 1`

// findSnapshot reads the snapshot with an id, or the last checkpoint of the execution with it. If
// there is none, found stays as it is.
func (t *tx) findSnapshot(scope Scope, id uuid.UUID, found *snapshotRow) {
	t.queue(findSnapshotSQL, id, scope.Tenant, scope.Principal).
		QueryRow(func(row pgx.Row) error { return noRows(row.Scan(found.targets()...), nil) })
}

// ReadSnapshot calls read with a snapshot's tree, which is nil for an empty folder. The content
// stays until read returns, however many saves follow. An execution's id names its last checkpoint.
func (s *Store) ReadSnapshot(ctx context.Context, scope Scope, id uuid.UUID, read func(tree *fleetv1.Content) error) error {
	var found snapshotRow
	pin := NewID()
	err := s.transact(ctx, func(t *tx) error {
		t.findSnapshot(scope, id, &found)
		if err := t.flush(ctx); err != nil {
			return err
		} else if found.id == uuid.Nil {
			return fmt.Errorf("%w; only an execution's last two checkpoints and a volume's latest content are kept", ErrNotFound)
		}
		t.queue(`INSERT INTO pins (id, due_time) VALUES ($1, now() + interval '1 day')`, pin)
		t.holdBlobs(scope.Tenant, pin, found.content())
		return nil
	})
	if err != nil {
		return fmt.Errorf("snapshot %s: %w", id, err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackTimeout)
		defer cancel()
		// Should this fail, the pin falls due by itself.
		_, _ = s.pool.Exec(ctx, `UPDATE pins SET due_time = now() WHERE id = $1`, pin)
	}()
	return read(found.content())
}

func (t *tx) dropSnapshots(where string, args ...any) {
	t.queue(`DELETE FROM snapshots WHERE `+where+` RETURNING id`, args...).Query(t.releaseRows)
}

// releaseRows is a callback that releases the owners that a statement returns.
func (t *tx) releaseRows(rows pgx.Rows) error {
	owners, err := pgx.CollectRows(rows, pgx.RowTo[uuid.UUID])
	t.release(owners...)
	return err
}
