package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// ErrVolumeBusy refuses a change to a volume that has a writer.
var ErrVolumeBusy = errors.New("it has a writer")

// A FolderError says, for a caller to read, why a job cannot have its checkpoint or a volume. It
// wraps ErrNotFound or ErrVolumeBusy.
type FolderError struct {
	cause   error
	message string
}

func (e *FolderError) Error() string { return e.message }
func (e *FolderError) Unwrap() error { return e.cause }

// A volumeRow is a volume, with the snapshot that is its content.
type volumeRow struct {
	id, writer uuid.UUID
	name       string
	head       snapshotRow
}

func (v *volumeRow) busy() error {
	return fmt.Errorf("%w, execution %s; wait for that to end, or cancel it", ErrVolumeBusy, v.writer)
}

func (v *volumeRow) public() *sandqv1.Volume {
	volume := &sandqv1.Volume{Name: v.name, CreateTime: timestamppb.New(CreateTime(v.id)), Content: v.head.public()}
	if v.writer != uuid.Nil {
		volume.Writer = v.writer.String()
	}
	return volume
}

// A writer's last save becomes the volume if the job had a checkpoint, since every attempt went on
// from the one before. Otherwise it has to be a save of the attempt that gave the result. A volume
// is forgotten if the job that was to create it turned out to be a repeat, and was never stored.
const settleSQL = `
	WITH ended AS MATERIALIZED (
		SELECT v.name, v.head, last.id AS last, r.id IS NOT NULL OR NOT v.fresh AS lasts,
			last.resumed OR last.attempt = r.attempt AND r.worker <> '' AND r.state <> $2 AS counts
		FROM volumes v
		LEFT JOIN results r ON r.id = v.writer
		LEFT JOIN snapshots last ON last.execution_id = v.writer AND last.volume = v.name
		WHERE v.tenant = $1 AND v.writer IS NOT NULL AND NOT EXISTS (SELECT FROM queue WHERE id = v.writer)
	), settled AS (
		UPDATE volumes v SET writer = NULL, fresh = false, head = coalesce((SELECT last FROM ended WHERE ended.name = v.name AND counts), head)
		WHERE tenant = $1 AND name = ANY(ARRAY(SELECT name FROM ended WHERE lasts))
	), forgotten AS (
		DELETE FROM volumes WHERE tenant = $1 AND name = ANY(ARRAY(SELECT name FROM ended WHERE NOT lasts))
	)
	DELETE FROM snapshots WHERE id = ANY(ARRAY(SELECT CASE WHEN counts THEN head ELSE last END FROM ended)) RETURNING id`

// takeVolumes makes the transaction the only one at a tenant's volumes, and settles those whose
// writers have ended. Everything that reads or changes a volume starts with it, before any row is
// locked. So the end of a job, which the scheduler records, need know nothing of volumes.
func (t *tx) takeVolumes(tenant string) {
	t.queue(`SELECT pg_advisory_xact_lock(hashtextextended('volumes of ' || $1, 0))`, tenant)
	t.queue(settleSQL, tenant, int16(sandqv1.State_LOST)).Query(t.releaseRows)
}

// readVolumes takes a tenant's volumes, and reads those that a condition on $2 and up chooses.
func (t *tx) readVolumes(ctx context.Context, tenant, where string, args ...any) (volumes []*volumeRow, err error) {
	t.takeVolumes(tenant)
	t.queue(`SELECT v.id, v.writer, v.name,`+snapshotColumns+`FROM volumes v LEFT JOIN snapshots s ON s.id = v.head
		WHERE v.tenant = $1 AND `+where, append([]any{tenant}, args...)...).Query(func(rows pgx.Rows) (err error) {
		volumes, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (*volumeRow, error) {
			v := &volumeRow{}
			return v, row.Scan(append([]any{&v.id, &v.writer, &v.name}, v.head.targets()...)...)
		})
		return err
	})
	err = t.flush(ctx)
	return volumes, err
}

func (s *Store) withVolume(ctx context.Context, tenant, name string, use func(*tx, *volumeRow) error) (volume *sandqv1.Volume, err error) {
	err = s.transact(ctx, func(t *tx) error {
		found, err := t.readVolumes(ctx, tenant, `v.name = $2`, name)
		if err != nil {
			return err
		} else if len(found) == 0 {
			return ErrNotFound
		}
		volume = found[0].public()
		return use(t, found[0])
	})
	if err != nil {
		return nil, fmt.Errorf("volume %q: %w", name, err)
	}
	return volume, nil
}

// Volume reads one of a tenant's volumes.
func (s *Store) Volume(ctx context.Context, tenant, name string) (*sandqv1.Volume, error) {
	return s.withVolume(ctx, tenant, name, func(*tx, *volumeRow) error { return nil })
}

// DeleteVolume returns the volume as it was. While it has a writer, the error is ErrVolumeBusy.
func (s *Store) DeleteVolume(ctx context.Context, by Actor, name string) (*sandqv1.Volume, error) {
	return s.withVolume(ctx, by.Tenant, name, func(t *tx, v *volumeRow) error {
		if v.writer != uuid.Nil {
			return v.busy()
		}
		t.refuseHeldWork(by.Tenant, v.head.execution)
		t.queue(`DELETE FROM volumes WHERE tenant = $1 AND name = $2`, by.Tenant, name)
		t.dropSnapshots(`id = $1`, v.head.id)
		t.append(by.Tenant, uuid.Nil, audit.VolumeDeleted{By: t.actor(by.Tenant, by), LastWriter: v.head.execution})
		return nil
	})
}

// A ListedVolume is a volume, with where a listing goes on after it.
type ListedVolume struct {
	*sandqv1.Volume
	Cursor uuid.UUID
}

// Volumes lists a tenant's volumes, newest first, from those before a cursor or uuid.Max.
func (s *Store) Volumes(ctx context.Context, tenant string, before uuid.UUID, limit int) (volumes []ListedVolume, err error) {
	err = s.transact(ctx, func(t *tx) error {
		found, err := t.readVolumes(ctx, tenant, `v.id < $2 ORDER BY v.id DESC LIMIT $3`, before, limit)
		volumes = column(found, func(v *volumeRow) ListedVolume { return ListedVolume{v.public(), v.id} })
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing volumes: %w", err)
	}
	return volumes, nil
}
