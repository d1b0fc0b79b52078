//go:build linux

package fleettest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	"github.com/sandq-dev/sandq/worker"
)

const harmful = "harmful"

var errSandbox = errors.New("the sandbox failed")

func isHarmful(spec *fleetv1.Spec) bool { return string(spec.GetCode().GetInline()) == harmful }

func TestAJobThatKillsWorkersEndsLostAndItsNeighboursDoNot(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.patience.Silence = shortSilence
	// The neighbours run for as long as the killer lasts, so they die with it whenever they meet it.
	killer := f.submit(3, harmful)[0]
	neighbours := slices.Concat(f.submit(2, blocks), f.submit(3, blocks))
	f.startScheduler(f.bus, f.database)

	startMortal := func(name string) {
		l, b := f.natsLink()
		f.startWorkerWith(worker.Config{Bus: b, Execute: func(ctx context.Context, a *fleetv1.Assignment, spec *fleetv1.Spec) (*fleetv1.Outcome, error) {
			if isHarmful(spec) {
				// A cut takes a moment, in which a result could still get through.
				l.Cut()
				spec.Code.Inline = []byte(blocks)
			}
			return f.execute(ctx, a, spec)
		}}, name, 3)
	}
	// One worker at a time, so that only the scheduler's care can keep the three apart.
	for i := 1; i <= 2; i++ {
		startMortal(fmt.Sprint("w", i))
		f.await("the killer's attempt is lost", func() bool { return strings.Count(f.story(killer), "lost") == i })
	}
	startMortal("w3")
	f.awaitEnd(killer)
	require.Contains(t, f.story(killer), "finished 3 w3 LOST")

	f.letGo()
	f.startWorker(f.bus, "spared", 1)
	f.awaitEnd(neighbours...)
	for _, id := range neighbours {
		require.Contains(t, f.story(id), "lost 1 w1")
		require.Contains(t, f.story(id), "spared SUCCEEDED")
	}
}

func TestOneJobsFaultDoesNotTakeAWorkerOut(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startScheduler(f.bus, f.database)
	w, _ := f.startWorkerWith(worker.Config{
		Bus:   f.bus,
		Probe: func(string) error { return nil },
		Execute: func(ctx context.Context, a *fleetv1.Assignment, spec *fleetv1.Spec) (*fleetv1.Outcome, error) {
			if isHarmful(spec) {
				return nil, errSandbox
			}
			return f.execute(ctx, a, spec)
		},
	}, "w", 2)
	id, check := f.submit(2, harmful)[0], f.runMany(50)
	f.requireStory(id, "accepted, assigned 1 w, lost 1 w, assigned 2 w, lost 2 w, finished 2 w LOST")
	check()
	require.NoError(t, w.Err())
}

func TestABrokenSandboxCostsOnlyTheAttemptThatFoundItOut(t *testing.T) {
	t.Parallel()
	require.Len(t, lossesToABrokenSandbox(t, errSandbox), 1)
}

func TestAnAttemptThatABrokenSandboxCouldNotStartCostsNothing(t *testing.T) {
	t.Parallel()
	require.Empty(t, lossesToABrokenSandbox(t, worker.ErrNotStarted))
}

func lossesToABrokenSandbox(t *testing.T, fault error) []string {
	t.Helper()
	f := newFleet(t)
	f.memoryMB = workerMemoryMB // So that no second job runs in the spare slot.
	check := f.runMany(500)
	f.startScheduler(f.bus, f.database)
	// By the time that it breaks, it has earned a line of waiting jobs.
	var runs atomic.Int32
	state := func(string) error {
		if runs.Load() > 300 {
			return errSandbox
		}
		return nil
	}
	w, _ := f.startWorkerWith(worker.Config{
		Bus:   f.bus,
		Probe: state,
		Execute: func(ctx context.Context, a *fleetv1.Assignment, spec *fleetv1.Spec) (*fleetv1.Outcome, error) {
			if runs.Add(1); state("") != nil {
				return nil, fault
			}
			return f.execute(ctx, a, spec)
		},
	}, "broken", 1)
	f.await("the worker takes itself out", func() bool { return errors.Is(w.Err(), errSandbox) })

	f.startWorker(f.bus, "sound", 1)
	check()
	return f.query(`SELECT body FROM audit_entries WHERE type = 'execution.lost'`)
}
