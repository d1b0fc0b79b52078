//go:build linux

package gateway

import (
	"context"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/fleettest/link"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// No scheduler is trying for the lease, so only the gateway's chore can free the tenant's log.
func TestAGatewayEndsAnotherThatFellSilentInTheMiddleOfAWrite(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	config := r.sql.Config().ConnConfig
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	way := link.New(t, network, address)
	other := must(pgconn.Connect(t.Context(),
		fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable&application_name=sandq", config.User, way.Address, config.Database)))(t)
	defer other.Conn().Close()

	batch := &pgconn.Batch{}
	for _, sql := range []string{"BEGIN", "SELECT FROM audit_logs FOR UPDATE", "COMMIT"} {
		batch.ExecParams(sql, nil, nil, nil, nil)
	}
	way.Tear(0)
	go func() { _ = other.ExecBatch(t.Context(), batch).Close() }() // It never gets its answer.
	holding := func() (found bool) {
		const sql = `SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $1 AND backend_xid IS NOT NULL)`
		return r.sql.QueryRow(t.Context(), sql, other.PID()).Scan(&found) == nil && found
	}
	r.eventually(holding)

	ctx, cancel := context.WithTimeout(r.admin, patience)
	defer cancel()
	must(r.api.SubmitExecution(ctx, &sandqv1.Job{Language: "python", Code: "pass"}))(t)
	require.False(t, holding())
}
