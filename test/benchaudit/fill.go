//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/test/benchsite"
)

func (b *bench) fill(ctx context.Context) error {
	const workers, runsAtOnce = 100, 3
	if err := b.SimulateWorkers(ctx, workers, languages, pretend); err != nil {
		return err
	}
	began, clients := time.Now(), map[string]*client.Client{}
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(runsAtOnce)
	for run := range runs {
		name := principalOf(run)
		if clients[name] == nil {
			c, err := b.newSubmitter(ctx, name)
			if err != nil {
				return err
			}
			clients[name] = c
		}
		c := clients[name]
		running.Go(func() error { return submitRun(ctx, c, run) })
	}
	if err := running.Wait(); err != nil {
		return err
	}
	fmt.Printf("Stored %d executions in %.0f s, on workers that execute nothing\n", *jobs, time.Since(began).Seconds())
	return nil
}

func (b *bench) newSubmitter(ctx context.Context, name string) (*client.Client, error) {
	if _, err := b.API().CreatePrincipal(ctx, &sandqv1.CreatePrincipalRequest{Name: name, Roles: []sandqv1.Role{sandqv1.Role_SUBMITTER}}); err != nil {
		return nil, err
	}
	key, err := b.API().CreateKey(ctx, &sandqv1.CreateKeyRequest{Principal: name})
	if err != nil {
		return nil, err
	}
	return b.Connect(key.GetSecret())
}

func submitRun(ctx context.Context, c *client.Client, run int) error {
	batch, err := c.CreateBatch(ctx, "")
	if err != nil {
		return err
	}
	err = c.AddJobs(ctx, batch, func(yield func(*sandqv1.Job, error) bool) {
		for i := (run**jobs + runs - 1) / runs; runOf(i) == run; i++ {
			if !yield(numbered(i), nil) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	return benchsite.Until(ctx, func() (bool, error) {
		now, err := c.GetBatch(ctx, batch.GetId())
		return now.GetFinished() == now.GetSize(), err
	})
}

func (b *bench) awaitIndex(ctx context.Context) error {
	const lagSQL = `
		SELECT size - coalesce((SELECT sum(size) FROM audit_blocks WHERE unended IS NULL), 0)::bigint FROM audit_logs`
	began, first := time.Now(), int64(-1)
	err := benchsite.Until(ctx, func() (bool, error) {
		var lag int64
		err := b.sql.QueryRow(ctx, lagSQL).Scan(&lag)
		if first < 0 {
			first = lag
		}
		return lag < 512, err
	})
	fmt.Printf("The index was then %d entries behind, and caught up in %.0f s\n", first, time.Since(began).Seconds())
	return err
}

func (b *bench) storage(ctx context.Context) error {
	rows, _ := b.sql.Query(ctx, `
		SELECT coalesce(relname, 'in all'), sum(pg_table_size(relid))::bigint / $1, sum(pg_indexes_size(relid))::bigint / $1
		FROM pg_stat_user_tables GROUP BY ROLLUP (relname) HAVING sum(pg_total_relation_size(relid)) >= 5 * $1::bigint
		ORDER BY sum(pg_total_relation_size(relid))`, int64(*jobs))
	fmt.Printf("\n%-20s %8s %8s %8s\n", "Bytes a job", "table", "indexes", "both")
	var name string
	var table, indexes int64
	_, err := pgx.ForEachRow(rows, []any{&name, &table, &indexes}, func() error {
		fmt.Printf("  %-18s %8d %8d %8d\n", name, table, indexes, table+indexes)
		return nil
	})
	return err
}
