package plan_test

import (
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/scheduler/plan"
)

// finishOldest ends one job slowly enough that no worker earns a waiting line.
func (w *world) finishOldest() {
	w.now = w.now.Add(time.Minute)
	w.report(success(), w.held(uuid.Nil)[0])
	w.settle()
}

func TestAnEarlierBacklogDoesNotShutOutOtherTenants(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.join(1, 100)
	w.submit(50, tenant("a"))
	w.submit(2, tenant("b"))
	w.submit(1, tenant("c"))
	w.settle()
	var order []string
	for range 7 {
		order = append(order, w.held(uuid.Nil)[0].Tenant)
		w.finishOldest()
	}
	require.Equal(t, []string{"a", "b", "c", "a", "b", "a", "a"}, order)
}

func TestTenantsThatSendOneJobAtATimeDoNotStarveABacklog(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.join(1, 1)
	w.submit(1, interactive, tenant("b"))
	w.submit(1, interactive, tenant("c"))
	w.submit(50, interactive, tenant("a"))
	w.settle()
	served := map[string]int{}
	for range 30 {
		name := w.held(uuid.Nil)[0].Tenant
		served[name]++
		w.finishOldest()
		w.submit(1, interactive, tenant(name))
	}
	require.GreaterOrEqual(t, served["a"], 10)
}

func TestAnInteractiveJobWaitsNeitherForABacklogNorForLongJobs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.join(2, 100)
	w.submit(50)
	w.settle()
	large, first, second := w.submit(1, interactive, cpus(2)), w.submit(1, interactive), w.submit(1, interactive)
	w.settle()
	require.Zero(t, large.Attempt)
	require.NotZero(t, first.Attempt)
	require.Zero(t, second.Attempt, "there is one spare slot")
}

func TestSmallJobsDoNotStarveALargeOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.join(4, 100)
	w.submit(100, tenant("a"))
	w.settle()
	large := w.submit(1, tenant("b"), cpus(4))
	for range 5 {
		w.finishOldest()
	}
	require.NotZero(t, large.Attempt)
}

func TestALargeJobHoldsUpOnlyOneWorker(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.join(2, 100)
	w.join(2, 100)
	w.submit(2)
	large, small := w.submit(1, cpus(2)), w.submit(1)
	w.settle()
	require.Zero(t, large.Attempt)
	require.NotZero(t, small.Attempt)
}

func TestOnlyAWorkerThatFinishesJobsQuicklyIsGivenAWaitingLine(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	worker := w.join(2, 100)
	w.warmUp()
	w.submit(500)
	w.settle()
	require.Len(t, w.held(worker), 100)

	w.elapse(2*time.Second, worker)
	w.report(returned, w.held(worker)[2:]...)
	w.settle()
	require.Len(t, w.held(worker), 2)
}

func TestAJobWithOneAttemptNeverWaitsOnAWorker(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	worker := w.join(2, 100)
	w.warmUp()
	w.submit(10, attempts(1))
	w.settle()
	require.Len(t, w.held(worker), 2)
}

func TestAFloodOfSubmissionsIsLeftInPostgres(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.join(1, 100)
	w.settle()
	w.submit(3*plan.LineLength, interactive, cpus(2))
	w.plan.Elapse(patience.Muster / 2)
	w.beat(w.known[0].ID, fleetv1.Phase_PHASE_UNSPECIFIED)
	w.plan.Elapse(patience.Muster / 2)
	require.Len(t, w.plan.Next(w.now).Endings, plan.LineLength, "what it rejects at once is what it held")
}

func TestAJobThatFitsNoWorkerIsRejectedWithTheCause(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	worker := w.join(2, 100)
	w.submit(3)
	w.elapse(patience.Muster, worker)
	for cause, change := range map[string]option{
		"limits.cpus is 3, but no worker with python has more than 2":                                          cpus(3),
		"limits.memory_mb is 101 with the job's input, but no worker that could run the job has more than 100": memory(101),
		"need 300 MiB on disk, but no worker that could run the job offers disk":                               disk(300),
		"no worker has bash, only [python]":                                                                    func(j *store.QueuedJob) { j.Runtime = "bash" },
	} {
		job := w.submit(1, change)
		w.settle()
		require.Equal(t, sandqv1.State_REJECTED, w.results[job.ID].GetState())
		require.Contains(t, w.results[job.ID].GetMessage(), cause)
	}
}

func TestAFleetThatIsRestartingRejectsNothingAndHoldsUpNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	small, big := w.join(1, 100), w.join(8, 100)
	w.settle()
	w.beat(big, fleetv1.Phase_GONE)
	large := w.submit(2*plan.LineLength, cpus(8))
	behind := w.submit(1)

	w.newTerm()
	w.elapse(time.Hour)
	w.elapse(patience.Return/2, small)
	require.Empty(t, w.results)
	require.NotZero(t, behind.Attempt)

	w.elapse(patience.Return, small)
	require.Equal(t, sandqv1.State_REJECTED, w.results[large.ID].GetState())
}

func TestAJobWaitsForALargerWorkerThatStartsALittleLater(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	large := w.submit(1, cpus(8))
	w.elapse(patience.Muster/2, w.join(1, 100))
	big := w.join(8, 100)
	w.settle()
	require.Equal(t, big, large.WorkerID)
}

func TestLongJobsThatWereSentSinglyLeaveTheSpareSlotFree(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]func(*world){
		"on every processor": func(w *world) { w.submit(2, interactive) },
		"with a batch sent ahead": func(w *world) {
			w.warmUp()
			w.submit(1, interactive)
			w.submit(10)
		},
	} {
		w := newWorld(t)
		w.join(2, 100)
		before(w)
		w.settle()
		first, second := w.submit(1, interactive, tenant("b"), attempts(1)), w.submit(1, interactive, tenant("b"), attempts(1))
		w.settle()
		require.NotZero(t, first.Attempt, name)
		require.Zero(t, second.Attempt, name)
	}
}

func TestDiskIsNeverOvercommitted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	diskless, roomy := w.join(4, 100), w.join(4, 100)
	w.offers[roomy].DiskMb = 1000
	first, second, tooLarge := w.submit(1, disk(600)), w.submit(1, interactive, disk(600)), w.submit(1, disk(1001))
	w.elapse(patience.Muster, diskless, roomy)
	require.Equal(t, []uuid.UUID{uuid.Nil, roomy}, []uuid.UUID{first.WorkerID, second.WorkerID})
	require.Contains(t, w.results[tooLarge.ID].GetMessage(), "offers more than 1000")
	w.finishOldest()
	require.Equal(t, roomy, first.WorkerID)
}
