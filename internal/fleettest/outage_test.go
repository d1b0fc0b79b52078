//go:build linux

package fleettest

import (
	"bytes"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/devstack/postgres"
)

const (
	undisturbed = "accepted, assigned 1 w, finished 1 w SUCCEEDED"
	// Short enough to wait out, and long enough that a busy machine does not bring it about.
	shortSilence = 4 * time.Second
)

func TestNATSLosingEverythingCostsNoAttempt(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.patience.Silence = shortSilence
	f.startScheduler(f.bus, f.database)
	f.startWorker(f.bus, "w", 2)
	long := f.block(1)
	check := f.runMany(300)

	port := f.nats.Port()
	f.nats.Close()
	f.letGo()
	// The scheduler gives up its lease only after more than the worker's allowance of silence.
	f.await("the scheduler steps down", func() bool { return f.query(`SELECT expire_time::text FROM lease`)[0] == "-infinity" })
	f.startNATS(port)

	check()
	f.requireStory(long, undisturbed)
}

func TestPostgresRestartingCostsNoAttempt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cluster, err := postgres.Start(t.Context(), dir)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Stop()) })
	l, database := postgresLink(t, cluster.URL())
	f := newFleetOn(t, database)
	f.startScheduler(f.bus, database)
	f.startWorker(f.bus, "w", 2)
	long := f.block(1)
	check := f.runMany(300)

	l.Cut()
	require.NoError(t, cluster.Stop())
	f.letGo()
	cluster, err = postgres.Start(t.Context(), dir)
	require.NoError(t, err)
	path, _ := socket(t, cluster.URL())
	l.Point(path)
	l.Mend()

	check()
	f.requireStory(long, undisturbed)
}

func TestCommitsWhoseRepliesAreLostRunNothingTwice(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	l, database := postgresLink(t, f.database)
	const losses = 6
	var commits atomic.Int32
	l.LoseReplies(func(reply []byte) bool {
		return bytes.Contains(reply, []byte("COMMIT\x00")) && commits.Add(1) <= losses
	})
	once, check := f.submit(1, "once")[0], f.runMany(50)
	f.startScheduler(f.bus, database)
	f.startWorker(f.bus, "w", 2)

	check()
	f.requireStory(once, undisturbed)
	require.Equal(t, 1, f.started(once))
	require.Greater(t, int(commits.Load()), losses)
}

func TestAStandbyTakesOverFromALeaderCutOffFromPostgres(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	l, database := postgresLink(t, f.database)
	f.startScheduler(f.bus, database)
	f.startWorker(f.bus, "w", 2)
	long := f.block(1)
	f.startScheduler(f.bus, f.database)

	l.Cut()
	f.runMany(50)()
	l.Mend()
	f.letGo()
	f.requireStory(long, undisturbed)
}

func TestACutOffWorkersJobRunsElsewhereAndItsResultIsAuditedAsStale(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.patience.Silence = shortSilence
	f.startScheduler(f.bus, f.database)
	l, cutOff := f.natsLink()
	f.startWorker(cutOff, "old", 2)
	retried, once := f.block(3), f.block(1)

	l.Cut()
	f.letGo()
	f.startWorker(f.bus, "new", 1)
	f.awaitEnd(retried, once)
	l.Mend()

	f.await("both results are audited as stale", func() bool {
		return len(f.query(`SELECT body FROM audit_entries WHERE type = 'execution.stale'`)) == 2
	})
	f.requireStory(retried, "accepted, assigned 1 old, lost 1 old, assigned 2 new, finished 2 new SUCCEEDED, stale 1 old SUCCEEDED")
	f.requireStory(once, "accepted, assigned 1 old, lost 1 old, finished 1 old LOST, stale 1 old SUCCEEDED")
	require.Equal(t, 1, f.started(once))
}
