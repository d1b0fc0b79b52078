package worker

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func needing(cpus, memoryMB int32, interactive bool) *attempt {
	return &attempt{
		assignment: &fleetv1.Assignment{Interactive: interactive},
		spec:       &fleetv1.Spec{Limits: &sandqv1.Limits{Cpus: cpus, MemoryMb: memoryMB}},
	}
}

func TestSlotsNeverOvercommitMemoryNorIdleWithWorkWaiting(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		const cpus, memoryMB = 4, 8
		s := slots{cpus: cpus, memoryMB: memoryMB}
		var running []*attempt
		t.Repeat(map[string]func(*rapid.T){
			"arrive": func(t *rapid.T) {
				s.enqueue(needing(rapid.Int32Range(1, cpus).Draw(t, "cpus"), rapid.Int32Range(1, memoryMB).Draw(t, "memory"), rapid.Bool().Draw(t, "interactive")))
			},
			"finish": func(t *rapid.T) {
				if len(running) > 0 {
					i := rapid.IntRange(0, len(running)-1).Draw(t, "which")
					s.vacate(running[i])
					running = slices.Delete(running, i, i+1)
				}
			},
			"": func(t *rapid.T) {
				for a := s.take(); a != nil; a = s.take() {
					require.False(t, !a.interactive() && len(s.interactive) > 0, "a batch job passed an interactive one")
					running = append(running, a)
				}
				var usedCPUs, usedMB int32
				for _, a := range running {
					usedCPUs, usedMB = usedCPUs+a.cpus(), usedMB+a.memoryMB()
				}
				require.LessOrEqual(t, usedMB, int32(memoryMB))
				require.LessOrEqual(t, usedCPUs, int32(cpus+1))
				require.False(t, len(running) == 0 && s.waiting() > 0, "idle with work waiting")
			},
		})
	})
}

func TestSmallJobsDoNotPassALargeOne(t *testing.T) {
	t.Parallel()
	s := slots{cpus: 2, memoryMB: 100}
	first, large := needing(1, 1, false), needing(2, 1, false)
	for _, a := range []*attempt{first, large, needing(1, 1, false)} {
		s.enqueue(a)
	}
	require.Same(t, first, s.take())
	require.Nil(t, s.take())
	s.vacate(first)
	require.Same(t, large, s.take())
}

func TestOneInteractiveJobAtATimePassesAFullWorker(t *testing.T) {
	t.Parallel()
	s := slots{cpus: 1, memoryMB: 100}
	s.enqueue(needing(1, 1, false))
	require.NotNil(t, s.take())
	first, second := needing(1, 1, true), needing(1, 1, true)
	s.enqueue(first)
	s.enqueue(second)
	require.Same(t, first, s.take())
	require.Nil(t, s.take())
	s.vacate(first)
	require.Same(t, second, s.take())
}

func TestTheSpareSlotDoesNotStarveALargeInteractiveJob(t *testing.T) {
	t.Parallel()
	s := slots{cpus: 2, memoryMB: 100}
	long, large, small := needing(1, 1, false), needing(2, 1, true), needing(1, 1, true)
	s.enqueue(long)
	require.Same(t, long, s.take())
	for _, a := range []*attempt{large, small, needing(1, 1, true)} {
		s.enqueue(a)
	}
	require.Same(t, small, s.take())
	s.vacate(long)
	require.Nil(t, s.take())
	s.vacate(small)
	require.Same(t, large, s.take())
}

func TestInteractiveJobsOnEveryProcessorLeaveTheSpareSlotFree(t *testing.T) {
	t.Parallel()
	s := slots{cpus: 2, memoryMB: 100}
	for range 3 {
		s.enqueue(needing(1, 1, true))
		require.NotNil(t, s.take())
	}
	s.enqueue(needing(1, 1, true))
	require.Nil(t, s.take())
}

func TestASessionStartsOnAFullWorkerAndTakesNeitherSlotNorItsCallsMemory(t *testing.T) {
	t.Parallel()
	s := slots{cpus: 1, memoryMB: 10}
	long, spare, waiting, session, tooLarge := needing(1, 1, false), needing(1, 1, true), needing(1, 1, true), needing(1, 8, true), needing(1, 1, true)
	session.spec.Hosting, tooLarge.spec.Hosting = &fleetv1.Hosting{}, &fleetv1.Hosting{}
	for _, c := range []struct{ arrives, starts *attempt }{{long, long}, {spare, spare}, {waiting, nil}, {session, session}, {tooLarge, nil}} {
		s.enqueue(c.arrives)
		require.Same(t, c.starts, s.take())
	}
	s.withdraw(func(*attempt) bool { return true })
	s.vacate(spare)
	call := needing(1, 8, true)
	call.spec.SessionId = []byte("id")
	s.enqueue(call)
	require.Same(t, call, s.take())
}
