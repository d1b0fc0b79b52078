package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/internal/store"
	"github.com/sandq-dev/sandq/scheduler/plan"
)

func TestABacklogForOneBusyWorkerHidesNoOtherJobAndIsNotReadAgain(t *testing.T) {
	t.Parallel()
	for name, scarce := range map[string]option{
		"label": labels("gpu=a"), "processors": cpus(2), "memory": memory(101), "disk": disk(300),
		"language": func(j *store.QueuedJob) { j.Runtime = "bash" },
	} {
		w := newWorld(t)
		special := w.join(2, 200)
		w.offers[special].Labels, w.offers[special].DiskMb = map[string]string{"gpu": "a"}, 300
		w.submit(2, tenant("long"))
		w.settle()
		plain := w.join(1, 100)
		w.submit(3*plan.LineLength, scarce)
		behind := w.submit(1)
		w.settle()
		require.Equal(t, plain, behind.WorkerID, name)

		w.read = 0
		for range 10 {
			w.elapse(time.Second, special, plain)
		}
		require.Zero(t, w.read, name)
	}
}

func TestALineIsServedOldestFirstAcrossItsClasses(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t)
		// So many classes that each is read only a few jobs at a time.
		kinds := make([]option, 64)
		for i := range kinds {
			kinds[i] = func(j *store.QueuedJob) { j.MemoryMB, j.DiskMB = 1<<(i%8), 1<<(i/8) }
		}
		for range 3 {
			w.submit(rapid.IntRange(1, 40).Draw(t, "jobs"), rapid.SampledFrom(kinds).Draw(t, "kind"))
		}
		for _, kind := range kinds {
			w.submit(1, kind)
		}
		for range 8 {
			w.offers[w.join(32, 1<<20)].DiskMb = 1 << 20
		}
		w.settle()
		require.Len(t, w.assigned, len(w.queue))
		require.True(t, slices.IsSortedFunc(w.queue, func(a, b *store.QueuedJob) int { return int(a.Assignment) - int(b.Assignment) }))
	})
}

func TestInventedNeedsAreBoundedAndHideNoOrdinaryJob(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	worker := w.join(1, 100)
	for i := range 3 * store.MaxClasses {
		w.submit(1, interactive, labels(fmt.Sprint("job=", i)))
	}
	behind := w.submit(1, interactive)
	w.settle()
	require.NotZero(t, behind.Attempt)
	require.LessOrEqual(t, w.read, 2*store.MaxClasses)

	w.elapse(patience.Muster, worker)
	require.Less(t, len(w.results), 2*store.MaxClasses, "what it rejects at once is what it held")
	for range 3 {
		w.settle()
	}
	require.Len(t, w.queue, 1)
}

func TestAClassIsReadFromWhereItsLastReadBeganUnlessAJobComesLate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.join(1, 100)
	late, first := w.newID(), w.submit(1)
	read := func(from uuid.UUID) store.Read {
		w.plan.Waiting(store.Front{Line: first.Line, Class: first.Class(), From: from})
		return w.plan.Wanted()[0]
	}
	require.Zero(t, read(uuid.Nil).From)
	w.plan.Refill(read(uuid.Nil), []store.QueuedJob{*first})
	require.Equal(t, first.ID, read(w.newID()).From)
	require.Equal(t, late, read(late).From)
}
