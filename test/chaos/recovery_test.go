//go:build linux && chaos

package chaos

import (
	"flag"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/test/chaos/check"
)

var withSpares = shape{gateways: 1, schedulers: 2, workers: 2, natsNodes: 1}

var targets = flag.Bool("targets", false, "fail if a dead leader or worker is replaced too slowly, which a busy machine can cause")

func (f *fleet) timed(what string, target time.Duration, do func()) {
	began := time.Now()
	do()
	took := time.Since(began)
	f.t.Logf("%s after %.1f s (the target is %v)", what, took.Seconds(), target)
	if *targets {
		assert.LessOrEqual(f.t, took, target, what)
	}
}

func (f *fleet) awaitWorkers() {
	f.await("every worker has joined", func() bool {
		reply, err := f.API().ListWorkers(f.t.Context(), &sandqv1.ListWorkersRequest{})
		return err == nil && len(reply.GetWorkers()) == len(f.workers)
	})
}

func TestADeadLeaderAndADeadWorkerAreReplaced(t *testing.T) {
	t.Parallel()
	f := newFleet(t, withSpares)
	f.awaitWorkers()
	// One loss makes the first a suspect, and the only other worker is never empty.
	k, long := f.hold(2, false), f.hold(3, false)

	f.timed("a job sent as the leader was killed ended", 10*time.Second, func() {
		f.leader().stop(syscall.SIGKILL)
		f.run(f.newTask(1))
	})
	worker, _ := f.awaitRun(k, 1)
	f.timed("a killed worker's job ran elsewhere", 30*time.Second, func() {
		worker.stop(syscall.SIGKILL)
		f.release(k, 2)
	})
	f.release(long, 1)
	for _, each := range []*task{k, long} {
		f.run(each)
		require.Equal(t, each.Want, each.Answers[0].Result)
	}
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
