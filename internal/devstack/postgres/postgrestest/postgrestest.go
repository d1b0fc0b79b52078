//go:build linux

// Package postgrestest gives each test a database of its own, in one real cluster that a package's
// tests share.
package postgrestest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/devstack/postgres"
)

var (
	cluster   *postgres.Cluster
	databases atomic.Int64
)

// Main runs a package's tests with the cluster up, and exits. Call it from TestMain.
func Main(m *testing.M) {
	status, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func run(m *testing.M) (status int, err error) {
	dir, err := os.MkdirTemp("", "sandq-test-postgres-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if cluster, err = postgres.Start(context.Background(), dir); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()
	// Syncing protects only against the machine going down, and the hundreds of files of each
	// test's database would take longer to sync than the tests take to run.
	if err := execute(context.Background(), "ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()"); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

func execute(ctx context.Context, statements ...string) error {
	conn, err := pgx.Connect(ctx, cluster.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, sql := range statements {
		if _, err := conn.Exec(ctx, sql); err != nil {
			return fmt.Errorf("%s: %w", sql, err)
		}
	}
	return nil
}

// Database creates an empty database and returns its URL. store.Migrate gives it the schema.
func Database(tb testing.TB) string {
	tb.Helper()
	require.NotNil(tb, cluster, "TestMain must call postgrestest.Main")
	name := fmt.Sprintf("test_%d", databases.Add(1))
	require.NoError(tb, execute(tb.Context(), "CREATE DATABASE "+name))
	return cluster.DatabaseURL(name)
}
