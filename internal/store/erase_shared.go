package store

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// sharedBlobs has, for each blob of the executions erased so far, how many other holders it has.
// One with none is left out. Counting down spares looking through a blob's holders for each group,
// and works as well for a dry run, which takes none away.
type sharedBlobs map[audit.Digest]int

// noteShared is called before the executions are released.
func (e *eraser) noteShared(ctx context.Context, t *tx, executions []uuid.UUID) error {
	var digest []byte
	var holders int
	var unseen [][]byte
	own := map[audit.Digest]int{}
	e.noteVolumes(t, executions)
	t.queue(`
		SELECT digest, count(*) FROM holders
		WHERE blob AND owner = ANY($1::uuid[] || ARRAY(SELECT id FROM snapshots WHERE execution_id = ANY($1) AND volume = '')
			|| ARRAY(SELECT id FROM pins WHERE execution_id = ANY($1)))
		GROUP BY digest`, executions).
		Query(eachRow([]any{&digest, &holders}, func() error {
			own[audit.Digest(digest)] = holders
			if e.shared[audit.Digest(digest)] == 0 {
				unseen = append(unseen, digest)
			}
			return nil
		}))
	if err := t.flush(ctx); err != nil || len(own) == 0 {
		return err
	}
	t.queue(`SELECT digest, count(*) FROM holders WHERE digest = ANY($2) AND tenant = $1 AND blob GROUP BY digest`, e.by.Tenant, unseen).
		Query(eachRow([]any{&digest, &holders}, func() error {
			e.shared[audit.Digest(digest)] = holders
			return nil
		}))
	err := t.flush(ctx)
	for digest, holders := range own {
		if e.shared[digest] -= holders; e.shared[digest] <= 0 {
			delete(e.shared, digest)
		}
	}
	return err
}

// noteVolumes goes by the executions' saves, since a later job may have carried their files on.
func (e *eraser) noteVolumes(t *tx, executions []uuid.UUID) {
	var folders []byte
	t.queue(`SELECT DISTINCT ON (execution_id) folders FROM saves WHERE execution_id = ANY($1)`, executions).
		Query(eachRow([]any{&folders}, func() error {
			saved := &fleetv1.Spec{}
			err := proto.Unmarshal(folders, saved)
			for _, folder := range saved.GetFolders() {
				if folder.GetVolume() != "" && !folder.GetReadOnly() {
					mention(&e.report.Volumes, folder.GetVolume())
				}
			}
			return err
		}))
}

func (e *eraser) reportShared(ctx context.Context) error {
	e.report.Shared = int64(len(e.shared))
	for some := range slices.Chunk(slices.Collect(maps.Keys(e.shared)), audit.MaxListed) {
		rows, _ := e.store.pool.Query(ctx, `
			SELECT owner::text FROM holders h
			WHERE digest = ANY($2) AND tenant = $1 AND blob AND EXISTS (SELECT FROM uploads u WHERE u.id = h.owner OFFSET 0) LIMIT $3`,
			e.by.Tenant, column(some, func(d audit.Digest) []byte { return d[:] }), maxReported-len(e.report.GetFileIds()))
		var err error
		if e.report.FileIds, err = pgx.AppendRows(e.report.FileIds, rows, pgx.RowTo[string]); err != nil {
			return err
		}
	}
	slices.Sort(e.report.GetFileIds())
	return nil
}
