package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const batch = store.BatchLane

func TestSlotTimeFollowsWeightsWhateverTheJobs(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		a, b customer
		over time.Duration
	}{
		"long against 1 ms":        {customer{length: 3 * time.Second}, customer{length: time.Millisecond}, 40 * time.Second},
		"sent ahead, 20 against 1": {customer{length: 20 * time.Millisecond}, customer{length: time.Millisecond}, 10 * time.Second},
		"three to one":             {customer{weight: 3, length: 5 * time.Millisecond}, customer{length: 5 * time.Millisecond}, 10 * time.Second},
		"light and long":           {customer{length: time.Second}, customer{weight: 4, length: 10 * time.Millisecond}, time.Minute},
		"wide against narrow":      {customer{cpus: 2, length: 300 * time.Millisecond}, customer{length: 30 * time.Millisecond}, time.Minute},
		"both slow":                {customer{length: 10 * time.Second}, customer{length: 400 * time.Millisecond}, 5 * time.Minute},
	} {
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				t.Parallel()
				s, a, b := newSimulation(t, seed, 2, 2), c.a, c.b
				a.name, a.lane, b.name, b.lane = "a", batch, "b", batch
				first, second := s.add(a), s.add(b)
				s.run(c.over)
				require.InDelta(t, float64(first.weight)/float64(first.weight+second.weight), s.share(first), 0.04)
				require.Greater(t, first.had+second.had, 4*c.over*8/10, "fairness must not idle the fleet")
			})
		}
	}
}

func TestIdleTimeEarnsNoCredit(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, 1, 1, 2)
	s.add(customer{name: "early", lane: batch, length: 10 * time.Millisecond})
	s.run(time.Minute)
	late := s.add(customer{name: "late", lane: batch, length: 10 * time.Millisecond})
	s.run(10 * time.Second)
	require.InDelta(t, 0.5, s.share(late), 0.04)
}

func TestCallsThatNeverLetUpDoNotShutOutAnotherTenantsBatch(t *testing.T) {
	t.Parallel()
	s := newSimulation(t, 1, 1, 4)
	calls := s.add(customer{name: "calls", lane: store.InteractiveLane, length: 20 * time.Millisecond})
	s.add(customer{name: "batch", lane: batch, length: 20 * time.Millisecond})
	s.run(3 * time.Second)
	require.Greater(t, s.share(calls), 0.95, "at first they go ahead")
	s.run(10 * time.Second)
	s.run(30 * time.Second)
	require.InDelta(t, 0.5, s.share(calls), 0.05)
}

func TestAJobIsChargedBeforeItEnds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	worker := w.join(2, 100)
	w.submit(10, tenant("long"))
	w.submit(10, tenant("short"))
	w.settle()
	endless := w.held(worker)[0]
	w.elapse(time.Minute, worker)
	for range 5 {
		held := w.held(worker)
		require.Equal(t, [2]string{endless.Tenant, "short"}, [2]string{held[0].Tenant, held[1].Tenant})
		w.now = w.now.Add(time.Minute)
		w.report(success(), held[1])
		w.settle()
	}
}

func TestJobsPastTheRunningCeilingWaitAndHoldUpNobody(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.quotas = map[string]*sandqv1.Quota{"a": {Weight: 100, RunningJobs: 2}}
	worker := w.join(4, 100)
	w.submit(5)
	w.submit(2, tenant("b"))
	w.settle()
	require.Len(t, w.held(worker), 4)
	for len(w.queue) > 0 {
		w.newTerm()
		w.beat(worker, fleetv1.Phase_PHASE_UNSPECIFIED)
		w.finishOldest()
		running := map[string]int{}
		for _, job := range w.held(worker) {
			running[job.Tenant]++
		}
		require.LessOrEqual(t, running["a"], 2)
	}
}

// Its tenant's small jobs run elsewhere meanwhile, so that tenant is not always the most deserving.
func TestALargeJobKeepsTheWorkerThatItHasBegunToEmpty(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	big := w.join(4, 100)
	w.join(3, 100)
	w.submit(100, tenant("other"))
	w.settle()
	large := w.submit(1, cpus(4))
	w.submit(100)
	w.settle()
	w.report(success(), w.held(big)[0])
	w.settle()
	require.Len(t, w.held(big), 3)
	for range 3 {
		for _, job := range w.held(uuid.Nil) {
			if job.WorkerID != big {
				w.now = w.now.Add(time.Minute)
				ran := durationpb.New(map[string]time.Duration{"a": time.Hour, "other": time.Millisecond}[job.Tenant])
				w.plan.Report(job.WorkerID, job.ID, job.Attempt, &fleetv1.Report{Number: job.Assignment, Ending: success().GetEnding(), Ran: ran}, w.now)
				w.settle()
			}
		}
		w.now = w.now.Add(time.Minute)
		w.report(success(), w.held(big)[0])
		w.settle()
	}
	require.Equal(t, big, large.WorkerID)
}

func TestAJobGoesOnlyToAWorkerWithAllItsLabels(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	plain, gpu := w.join(8, 100), w.join(1, 100)
	w.offers[plain].Labels, w.offers[gpu].Labels = map[string]string{"zone": "a"}, map[string]string{"gpu": "h100", "zone": "a"}
	first, second, behind := w.submit(1, labels("gpu=h100,zone=a")), w.submit(1, labels("gpu=h100")), w.submit(1)
	w.elapse(patience.Muster, plain, gpu)
	require.Equal(t, []uuid.UUID{gpu, uuid.Nil, plain}, []uuid.UUID{first.WorkerID, second.WorkerID, behind.WorkerID})

	unknown, tooLarge := w.submit(1, labels("gpu=h100,zone=b")), w.submit(1, labels("gpu=h100"), cpus(2))
	w.settle()
	require.Contains(t, w.results[unknown.ID].GetMessage(), "worker_labels asks for gpu=h100,zone=b, but no worker has that")
	require.Contains(t, w.results[tooLarge.ID].GetMessage(), "of the workers labelled gpu=h100, limits.cpus is 2")
}

func TestShortJobsGoToALargeFleetInRunsButLongOnesDoNot(t *testing.T) {
	t.Parallel()
	for length, want := range map[time.Duration]int{time.Millisecond: 64, 100 * time.Millisecond: 2, time.Second: 1} {
		w := newWorld(t)
		w.join(1, 100)
		w.submit(600)
		w.settle()
		first := w.held(uuid.Nil)[0]
		w.plan.Report(first.WorkerID, first.ID, 1, &fleetv1.Report{Number: first.Assignment, Ending: success().GetEnding(), Ran: durationpb.New(length)}, w.now)
		added := []uuid.UUID{w.join(1, 100), w.join(1, 100)}
		w.settle()
		require.Equal(t, [2]int{want, want}, [2]int{len(w.held(added[0])), len(w.held(added[1]))}, length)
	}
}

func TestJobsThatComeBackAreStillHeldToTheRunningCeiling(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	worker := w.join(2, 100)
	w.submit(2)
	w.settle()
	w.plan.Allow("a", &sandqv1.Quota{Weight: 1, RunningJobs: 1})
	w.report(returned, w.held(worker)...)
	w.settle()
	require.Len(t, w.held(worker), 1)
}
