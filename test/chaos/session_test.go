//go:build linux && chaos

package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/fleettest/link"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A counter is a session in which each call adds one to a variable, and writes it to a volume. A call
// that ran twice, or in another interpreter, would give the wrong number.
type counter struct {
	volumes []*sandqv1.VolumeMount
	id      string
	worker  *member
	count   atomic.Int64
	// last is the call that found the state gone.
	last atomic.Pointer[sandqv1.Execution]
}

func (f *fleet) runJob(job *sandqv1.Job) *sandqv1.Execution {
	ctx, cancel := f.call()
	defer cancel()
	execution, err := f.Run(ctx, job)
	require.NoError(f.t, err)
	return execution
}

// keepCounting opens a counter, and calls it until its state is gone.
func (f *fleet) keepCounting(c *counter) {
	session, err := f.OpenSession(f.t.Context(), &sandqv1.CreateSessionRequest{Volumes: c.volumes, Limits: &sandqv1.Limits{MemoryMb: 24, DiskMb: 1}})
	require.NoError(f.t, err)
	first := f.runJob(&sandqv1.Job{SessionId: session.Id, Code: "from pathlib import Path; n = 0"})
	c.id, c.worker = session.Id, find(f.workers, first.Worker)
	for code := fmt.Sprintf("n += 1; Path('/volumes/%s/n').write_text(str(n)); n", c.volumes[0].Name); ; time.Sleep(200 * time.Millisecond) {
		call := f.runJob(&sandqv1.Job{SessionId: c.id, Code: code})
		if call.Result.Value != "" || !call.Result.SessionEnded {
			require.Equal(f.t, fmt.Sprint(c.count.Add(1)), call.Result.Value, call)
		}
		if call.Result.SessionEnded {
			c.last.Store(call)
			return
		}
	}
}

// requireCounting waits until each has answered another call.
func (f *fleet) requireCounting(counters []*counter, after string) {
	for _, c := range counters {
		before := c.count.Load()
		f.await("a session answers after "+after, func() bool { return c.count.Load() > before || c.last.Load() != nil || f.t.Failed() })
		require.Nil(f.t, c.last.Load(), after)
		require.False(f.t, f.t.Failed(), after)
	}
}

func (f *fleet) requireGone(c *counter, why string) {
	f.await("a call is told that its session is gone", func() bool { return c.last.Load() != nil || f.t.Failed() })
	for _, call := range []*sandqv1.Execution{c.last.Load(), f.runJob(&sandqv1.Job{SessionId: c.id, Code: "1"})} {
		require.True(f.t, call.GetResult().GetSessionEnded())
		require.Contains(f.t, call.GetResult().GetMessage(), why)
	}
}

func TestASessionOutlivesAllButItsWorkerAndThenSaysSo(t *testing.T) {
	t.Parallel()
	f := newFleet(t, withSpares)
	f.awaitWorkers()
	callers, random := f.background(), rand.New(rand.NewPCG(*seed, 0))
	counters := make([]*counter, 8)
	for i := range counters {
		counters[i] = &counter{volumes: []*sandqv1.VolumeMount{{Name: fmt.Sprint("count-", i)}}}
		callers.Go(func() { f.keepCounting(counters[i]) })
	}
	f.requireCounting(counters, "it opened")
	for _, fault := range []fault{
		{"leader killed", restart(theLeader, syscall.SIGKILL)},
		{"leader paused until deposed", pauseLeader},
		{"gateway killed", restart(aGateway, syscall.SIGKILL)},
		{"worker's link silent", sever(aWorker, (*link.Link).Stall)},
		{"Postgres killed", killPostgres},
		{"NATS killed and wiped", wipeNATS},
	} {
		f.journal.note("FAULT", fault.name)
		fault.inject(f, random)
		f.requireCounting(counters, fault.name)
	}

	drained, killed := f.workers[0], f.workers[1]
	on := func(worker *member) []*counter {
		found := slices.DeleteFunc(slices.Clone(counters), func(c *counter) bool { return c.worker != worker })
		require.NotEmpty(t, found)
		return found
	}
	require.Zero(t, drained.stop(syscall.SIGTERM))
	f.requireCounting(on(killed), "another worker was drained")
	// Each comes back, so that there is somewhere for a call to run by mistake.
	drained.start()
	killed.stop(syscall.SIGKILL)
	killed.start()
	for _, c := range on(drained) {
		f.requireGone(c, "shut down")
		saved := f.runJob(&sandqv1.Job{Language: "bash", Code: "cat /volumes/*/n", Volumes: c.volumes, Limits: &sandqv1.Limits{MemoryMb: 24}})
		require.Equal(t, fmt.Sprint(c.count.Load()), saved.Result.Stdout)
	}
	for _, c := range on(killed) {
		f.requireGone(c, "the worker fell silent")
	}
	f.requireNothingCounted()
}
