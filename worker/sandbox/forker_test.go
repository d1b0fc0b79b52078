package sandbox_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
	"github.com/sandq-dev/sandq/worker/sandbox/cgroup"
)

var errRetired = errors.New("the cell is not to be used again")

func TestSessionsHoldOnToTwoForkServersAtMost(t *testing.T) {
	t.Parallel()
	box, err := sandbox.New(1)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, box.Close()) })
	all, err := runtimes.Load("")
	require.NoError(t, err)
	python, err := all[slices.IndexFunc(all, func(s runtimes.Settings) bool { return s.Name == "python" })].Open(t.Context(), runtimes.Cache(t.TempDir()))
	require.NoError(t, err)
	warm := runtimes.NewWarm(box, python, slog.Default())
	_, forker := warm.ChooseForSession(runtimes.Traits{CPUs: 1, MemoryMB: 64}, true)
	require.NotNil(t, forker)

	// open starts a session on a server that is overdue. It gives a hash, whose seed is that server's.
	open := func() (server string, end func()) {
		forker.Age()
		ctx, cancel := context.WithCancel(t.Context())
		printed, ended := make(chan string), make(chan struct{})
		job := &sandbox.Job{
			Root: python.RootFor(1), Forker: forker,
			Limits: sandbox.Limits{Limits: cgroup.Limits{MemoryBytes: 64 << 20, Processes: 8, CPUs: 1}, DiskBytes: 1 << 20, OutputBytes: 1 << 20},
			// A cell that was kept would fork its next child at a time of its own.
			Collect: func(*sandbox.Folder) error { return errRetired },
			Host: func(r *sandbox.Resident) {
				result, err := r.Call(ctx, &sandbox.Call{
					Kind: "python", Code: sandbox.Bytes([]byte("print(hash('a'))")), Wall: time.Minute, CPU: time.Minute, OutputBytes: 99,
					Collect: func(*sandbox.Folder, []byte) error { return nil },
				})
				if assert.NoError(t, err) {
					printed <- string(result.Stdout.Data)
					<-ctx.Done()
				}
			},
		}
		go func() {
			defer close(ended)
			defer close(printed)
			_, err := box.Run(ctx, job)
			assert.ErrorIs(t, err, errRetired)
		}()
		end = func() { cancel(); <-ended }
		t.Cleanup(end)
		server = <-printed
		require.NotEmpty(t, server)
		return server, end
	}
	first, endFirst := open()
	second, _ := open()
	require.NotEqual(t, first, second)
	for range 2 {
		later, _ := open()
		require.Equal(t, second, later, "the first still has a session")
	}
	endFirst()
	require.NoError(t, forker.AwaitFormer())
	open()
	third, _ := open()
	require.NotEqual(t, second, third)
}
