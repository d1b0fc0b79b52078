//go:build linux && chaos

package chaos

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestSIGTERMWaitsOnlyForAJobThatCannotBeRepeated(t *testing.T) {
	t.Parallel()
	f := newFleet(t, smallest)
	worker := f.workers[0]
	once, repeatable := f.hold(1, false), f.hold(2, false)

	worker.signal(syscall.SIGTERM)
	f.awaitLine("stopped a job to shut down", time.Time{})
	f.release(once, 1)
	require.Zero(t, worker.wait())

	// Had the first stop been charged, the second would end it LOST.
	worker.start()
	f.awaitRun(repeatable, 2)
	require.Zero(t, worker.stop(syscall.SIGTERM))
	worker.start()
	f.release(repeatable, 3)
	f.run(repeatable)
	f.run(once)
	f.requireUntouched(once)

	abandoned, since := f.hold(1, false), time.Now()
	worker.signal(syscall.SIGTERM)
	f.awaitLine("waiting for a job that cannot be repeated", since)
	require.Zero(t, worker.stop(syscall.SIGTERM))
	f.run(abandoned)
	require.Equal(t, "LOST", abandoned.Answers[0].State)
	f.requireSound()
}

func TestAWorkerToldToDrainFinishesItsJobAndExits(t *testing.T) {
	t.Parallel()
	f := newFleet(t, smallest)
	worker, once := f.workers[0], f.hold(1, false)
	worker.current.Load().doomed.Store(true)
	_, err := f.API().DrainWorker(t.Context(), &sandqv1.DrainWorkerRequest{Name: worker.current.Load().name})
	require.NoError(t, err)
	f.awaitLine("waiting for a job that cannot be repeated", time.Time{})
	f.release(once, 1)
	require.Zero(t, worker.wait())
	f.run(once)
	f.requireUntouched(once)
}

func TestAWorkerWithABrokenSandboxLeavesWithoutEatingTheQueue(t *testing.T) {
	t.Parallel()
	f := newFleet(t, smallest)
	worker := f.workers[0]
	breakSandbox := func() {
		worker.current.Load().doomed.Store(true)
		since, warden := time.Now(), descendants(worker.pid())[0]
		require.NoError(t, syscall.Kill(warden, syscall.SIGKILL))
		require.NotZero(t, worker.wait())
		f.awaitLine("the sandbox is broken", since)
		worker.start()
	}
	breakSandbox() // Nothing but its own probe can tell an idle worker.

	var tasks []*task
	for range 1000 {
		tasks = append(tasks, f.newTask(2))
	}
	callers := f.background()
	callers.Go(func() { f.runBatch(tasks) })
	f.await("the batch is under way", func() bool { return len(f.journal.allStarts()) > 200 })
	breakSandbox()
	f.awaitAnswers(callers)

	losses := 0
	for _, entry := range f.requireSound().Entries {
		if entry.Type == "execution.lost" {
			losses++
		}
	}
	// Each of its two slots loses the job that it runs, and may start one more while the sandbox dies.
	require.LessOrEqual(t, losses, 4)
}
