//go:build linux && chaos

package chaos

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/test/chaos/check"
)

var withSpares = shape{gateways: 1, schedulers: 2, workers: 2, natsNodes: 1}

func TestADeadLeaderAndADeadWorkerAreReplaced(t *testing.T) {
	t.Parallel()
	f := newFleet(t, withSpares)
	k := f.hold(2, false)

	killed := time.Now()
	f.leader().stop(syscall.SIGKILL)
	f.run(f.newTask(1))
	t.Logf("a job sent as the leader was killed ended after %.1f s (the goal is 10 s)", time.Since(killed).Seconds())

	worker, _ := f.awaitRun(k, 1)
	killed = time.Now()
	worker.stop(syscall.SIGKILL)
	f.release(k, 2)
	t.Logf("a killed worker's job ran elsewhere after %.1f s (the goal is 30 s)", time.Since(killed).Seconds())
	f.run(k)
	require.Equal(t, k.Want, k.Answers[0].Result)
	f.requireSound()
}

// outliveTheLease has a leader hear that an attempt was stopped, but act on that only after its
// successor has started the next.
func outliveTheLease(f *fleet) check.Record {
	k, old := f.hold(3, false), f.leader()
	worker, _ := f.awaitRun(k, 1)

	// The old leader gives up on Postgres after 10 s, so there is no time to let its lease run out.
	old.toPostgres[0].Stall()
	conn, err := pgconn.Connect(f.t.Context(), f.postgres.cluster.URL())
	require.NoError(f.t, err)
	defer conn.Close(f.t.Context())
	f.await("another leads", func() bool {
		require.NoError(f.t, conn.Exec(f.t.Context(), `UPDATE lease SET expire_time = '-infinity' WHERE epoch = 1`).Close())
		return f.leader() != old
	})
	worker.signal(syscall.SIGTERM)
	second, _ := f.awaitRun(k, 2)
	mended := time.Now()
	old.toPostgres[0].Mend()
	f.await("the old leader steps down or acts", func() bool {
		said := f.journal.last("standing by")
		losses := slices.DeleteFunc(f.record().Entries, func(e check.Entry) bool { return e.Type != "execution.lost" })
		return said.time.After(mended) || len(losses) > 1
	})

	old.stop(syscall.SIGKILL)

	// Two leaders can leave the job stuck on a worker until that leaves. Whichever run follows is let go.
	second.stop(syscall.SIGTERM)
	worker.wait()
	worker.start()
	answered := f.background()
	answered.Go(func() { f.run(k) })
	f.await("the job ends", func() bool {
		if pid := k.sleeper(worker); pid != 0 {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended.
		}
		return f.ledger.open.Load() == 0
	})
	answered.Wait()
	return f.record()
}

func TestADeposedLeaderDoesNoHarm(t *testing.T) {
	t.Parallel()
	require.Empty(t, outliveTheLease(newFleet(t, withSpares)).Violations())
}

func TestTheCheckerFailsWithoutFencing(t *testing.T) {
	t.Parallel()
	mutant := withSpares
	mutant.unfenced = true
	violations := outliveTheLease(newFleet(t, mutant)).Violations()
	require.NotEmpty(t, violations)
	require.Equal(t, check.InTurn, violations[0].Claim)
	t.Log("without fencing, the checker says:", violations[0])
}
