//go:build linux

package store

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/devstack/postgres/postgrestest"
	"github.com/sandq-dev/sandq/internal/keyring"
)

// stall sends a pipeline without its Sync, and returns the backend's pid once that has run it.
func stall(t *testing.T, db *Store, statements ...string) uint32 {
	t.Helper()
	pooled, err := db.pool.Acquire(t.Context())
	require.NoError(t, err)
	conn := pooled.Hijack().PgConn()
	t.Cleanup(func() { _ = conn.Conn().Close() })
	wire := conn.Frontend()
	for _, sql := range append([]string{"BEGIN"}, statements...) {
		wire.Send(&pgproto3.Parse{Query: sql})
		wire.Send(&pgproto3.Bind{})
		wire.Send(&pgproto3.Execute{})
	}
	wire.Send(&pgproto3.Flush{})
	require.NoError(t, wire.Flush())
	for done := 0; done <= len(statements); {
		reply, err := conn.ReceiveMessage(t.Context())
		require.NoError(t, err)
		switch reply := reply.(type) {
		case *pgproto3.ErrorResponse:
			require.Fail(t, reply.Message)
		case *pgproto3.CommandComplete:
			done++
		}
	}
	return conn.PID()
}

func TestALeaderSilentInMidPipelineDoesNotKeepTheLease(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	url := postgrestest.Database(t)
	require.NoError(t, Migrate(ctx, url))
	// The call that waits then has the whole pool.
	db, err := Open(ctx, url+"&pool_max_conns=1", keyring.New())
	require.NoError(t, err)
	defer db.Close()

	harmless := stall(t, db, "SELECT FROM keyring FOR UPDATE")
	foreign := stall(t, db, "SET application_name = 'backup'", "SELECT pg_advisory_xact_lock(1)")
	waiter, err := db.pool.Acquire(ctx)
	require.NoError(t, err)
	waiting := waiter.Hijack().PgConn()
	defer waiting.Conn().Close()
	waiting.Frontend().Send(&pgproto3.Query{String: "SELECT pg_advisory_xact_lock(1)"})
	require.NoError(t, waiting.Frontend().Flush())
	stall(t, db, "SELECT FROM lease FOR KEY SHARE")

	_, err = db.AcquireLease(ctx, "standby", time.Hour)
	require.NoError(t, err)
	var spared int
	require.NoError(t, db.pool.QueryRow(ctx, "SELECT count(*) FROM pg_stat_activity WHERE pid IN ($1, $2)", harmless, foreign).Scan(&spared))
	require.Equal(t, 2, spared)
}
