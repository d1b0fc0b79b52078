package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// IndexTimeout is how long a gateway has a log to itself, to index one block.
	IndexTimeout = 2 * time.Minute
	// A log's last block is built again each time that it has grown by this many entries. Fewer
	// take a query only milliseconds to read.
	indexStep = 512
	// A block is also built again when half of a sample of its unended executions have ended.
	unendedSample = 8
)

// An IndexTask is a block that needs building.
type IndexTask struct {
	Tenant string
	Block  int64
}

// IndexBacklog is how the index stands.
type IndexBacklog struct {
	// Tasks are some of those that no gateway is at work on.
	Tasks []IndexTask
	// Entries counts those ever written to any log, and Behind those of the log that lags the most.
	Entries, Behind int64
}

const (
	growingLogsSQL = `
		SELECT coalesce(sum(l.size), 0), coalesce(max(l.size - indexed), 0),
		       array_agg(tenant) FILTER (WHERE due), array_agg(indexed / $1) FILTER (WHERE due)
		FROM audit_logs l LEFT JOIN audit_indexes i USING (tenant),
		LATERAL (SELECT coalesce(i.size, 0) AS indexed) so_far,
		LATERAL (SELECT l.size - indexed >= $2 AND coalesce(i.free_time < now(), true) AS due) work`
	unsettledBlocksSQL = `
		SELECT tenant, block FROM audit_blocks b
		WHERE (size = 0 OR unended IS NOT NULL)
			AND (size = 0 OR 2 * (SELECT count(*) FROM queue WHERE id = ANY(unended)) <= cardinality(unended))
			AND (SELECT free_time < now() FROM audit_indexes i WHERE i.tenant = b.tenant)
		ORDER BY block DESC LIMIT 8`
)

// IndexBacklog finds what there is to index.
func (s *Store) IndexBacklog(ctx context.Context) (backlog IndexBacklog, err error) {
	var tenants []string
	var blocks []int64
	batch := &pgx.Batch{}
	batch.Queue(growingLogsSQL, int64(blockSize), int64(indexStep)).QueryRow(func(row pgx.Row) error {
		return row.Scan(&backlog.Entries, &backlog.Behind, &tenants, &blocks)
	})
	batch.Queue(unsettledBlocksSQL).Query(func(rows pgx.Rows) (err error) {
		backlog.Tasks, err = pgx.CollectRows(rows, pgx.RowToStructByPos[IndexTask])
		return err
	})
	if err := s.pool.SendBatch(ctx, batch).Close(); err != nil {
		return backlog, fmt.Errorf("looking for entries to index: %w", err)
	}
	for i, tenant := range tenants {
		if task := (IndexTask{tenant, blocks[i]}); !slices.Contains(backlog.Tasks, task) {
			backlog.Tasks = append(backlog.Tasks, task)
		}
	}
	return backlog, nil
}

const claimIndexSQL = `
	INSERT INTO audit_indexes AS i (tenant, free_time) VALUES ($1, now() + $2)
	ON CONFLICT (tenant) DO UPDATE SET claim = i.claim + 1, free_time = excluded.free_time WHERE i.free_time < now()
	RETURNING claim, (SELECT size FROM audit_logs WHERE tenant = $1)`

var errClaimVoid = errors.New("the block may have changed")

// IndexBlock builds a block. It does nothing if another gateway is at work on the log, or if some of
// the log is erased meanwhile. After a failure the log is left alone until IndexTimeout has passed.
func (s *Store) IndexBlock(ctx context.Context, task IndexTask) error {
	ctx, cancel := context.WithTimeout(ctx, IndexTimeout)
	defer cancel()
	var claim, logSize int64
	err := noRows(s.pool.QueryRow(ctx, claimIndexSQL, task.Tenant, IndexTimeout).Scan(&claim, &logSize), errClaimVoid)
	var b *block
	if err == nil {
		b, err = s.readBlock(ctx, task.Tenant, task.Block, logSize)
	}
	if err == nil {
		size := min(logSize-task.Block*blockSize, blockSize)
		err = s.transact(ctx, func(t *tx) error { t.writeBlock(task.Tenant, claim, b, size); return nil })
	}
	if err != nil && !errors.Is(err, errClaimVoid) {
		return fmt.Errorf("indexing block %d of %s's log: %w", task.Block, task.Tenant, err)
	}
	return nil
}

const writeBlockSQL = `
	INSERT INTO audit_blocks (tenant, block, size, slices, width, unended, tally, sources, grams, runs)
	VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
	ON CONFLICT (tenant, block) DO UPDATE
	SET size = $3, slices = $4, width = $5, unended = $6, tally = $7, sources = $8, grams = $9, runs = $10`

func (t *tx) writeBlock(tenant string, claim int64, b *block, size int64) {
	t.queue(`UPDATE audit_indexes SET size = greatest(size, $3), free_time = '-infinity' WHERE tenant = $1 AND claim = $2`,
		tenant, claim, b.number*blockSize+size,
	).Exec(func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() == 0 {
			return errClaimVoid
		}
		return nil
	})
	// A growing block nearly always has a few unended executions, and will be built again anyway.
	var sample []uuid.UUID
	if unended := b.unended(); size == blockSize || len(unended) >= firstEntryPage {
		n := min(len(unended), unendedSample)
		for i := range n {
			sample = append(sample, unended[i*len(unended)/n])
		}
	}
	matrix, bands := newGramMatrix(b.sources)
	postings := b.postings()
	keys := slices.Sorted(maps.Keys(postings))
	t.queue(writeBlockSQL, tenant, b.number, size, matrix.slices, matrix.width, sample, b.totals(), b.bandsByPlace(bands), matrix.bits, []byte(b.runs))
	t.queue(`DELETE FROM audit_terms WHERE tenant = $1 AND block = $2`, tenant, b.number)
	t.queue(`INSERT INTO audit_terms (tenant, block, term, places) SELECT $1, $2, unnest($3::bigint[]), unnest($4::bytea[])`,
		tenant, b.number, keys, column(keys, func(key int64) []byte { return encodePlaces(postings[key]) }))
}
