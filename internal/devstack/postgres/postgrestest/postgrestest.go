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
	return m.Run(), cluster.Stop()
}

// Database creates an empty database and returns its URL. store.Migrate gives it the schema.
func Database(t testing.TB) string {
	t.Helper()
	require.NotNil(t, cluster, "TestMain must call postgrestest.Main")
	conn, err := pgx.Connect(t.Context(), cluster.URL())
	require.NoError(t, err)
	defer conn.Close(t.Context())

	name := fmt.Sprintf("test_%d", databases.Add(1))
	_, err = conn.Exec(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	return cluster.DatabaseURL(name)
}
