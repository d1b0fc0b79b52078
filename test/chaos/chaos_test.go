//go:build linux && chaos

package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/test/chaos/check"
)

var (
	jobs   = flag.Int("jobs", 5000, "how many jobs to run")
	faults = flag.Int("faults", 17, "how many faults to inject; each 17 hold every kind")
	seed   = flag.Uint64("seed", 1, "decides the jobs, and the order and length of the faults")
)

const (
	// Faults begin at least this far apart.
	faultGap = 2 * time.Second
	// Each fault comes with a share of the jobs. At most this many of a tenant's are single calls.
	singlesPerShare = 10
	// The next fault waits while more shares than this are unanswered, so that the faults span the load.
	sharesAhead = 4
	// This many jobs of a share are cancelled, and one in tightPart is sent by a tenant with tight ceilings.
	cancelsPerShare = 4
	tightPart       = 4
)

var fullSize = shape{gateways: 2, schedulers: 2, workers: 3, natsNodes: 1}

func TestNoJobIsLostOrRunTwiceUnderFaults(t *testing.T) {
	t.Parallel()
	require.Positive(t, *faults, "-faults")
	require.GreaterOrEqual(t, *jobs, 2*cancelsPerShare**faults, "each fault needs several jobs")
	f := newFleet(t, fullSize)
	f.addTightTenant()
	random, callers, began := rand.New(rand.NewPCG(*seed, 0)), f.background(), time.Now()
	injected := map[string]int{}
	for act, done := 0, 0; done < *faults; act++ {
		script := slices.Clone(acts[act%len(acts)])
		// The first keeps its place, being the longest.
		rest := script[1:]
		random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
		mending := f.background()
		for _, fault := range script[:min(len(script), *faults-done)] {
			share := *jobs*(done+1) / *faults - *jobs*done / *faults
			f.await("the fleet catches up", func() bool { return f.ledger.open.Load() <= int64(max(sharesAhead*share, 1000)) })
			tight := share / tightPart
			f.load(callers, random, f.randomTasks(f.tenants[0], random, share-tight-cancelsPerShare))
			f.load(callers, random, f.randomTasks(f.tenants[1], random, tight))
			f.cancelSome(callers, random, f.randomTasks(f.tenants[done%2], random, cancelsPerShare))
			done++
			injected[fault.name]++
			own := rand.New(rand.NewPCG(*seed, uint64(done)))
			mending.Go(func() {
				time.Sleep(upTo(own, faultGap/4))
				f.journal.note("FAULT", fault.name)
				fault.inject(f, own)
				f.journal.note("MENDED", fault.name)
			})
			time.Sleep(faultGap)
		}
		mending.Wait()
		require.False(t, t.Failed())
		t.Logf("%4.0f s: %d faults, %d jobs open", time.Since(began).Seconds(), done, f.ledger.open.Load())
	}
	f.awaitAnswers(callers)

	record := f.requireSound()
	require.Len(t, record.Jobs, *jobs)
	f.requireNothingCounted()
	t.Logf("seed %d: %d jobs through %d faults in %.0f s, and every claim holds\nfaults:%s\n%s",
		*seed, *jobs, *faults, time.Since(began).Seconds(), tally(injected), summary(record))
}

// load sends jobs as a batch and as single calls. Each of those is sent twice, as by a caller that
// has lost its patience.
func (f *fleet) load(callers *sync.WaitGroup, random *rand.Rand, tasks []*task) {
	count := len(tasks)
	// So that a fault finds something running, and something on its way through a gateway.
	tasks[random.IntN(count)].echoing()
	tasks[random.IntN(count)].sleeping(1 + random.Float64())
	once := tasks[random.IntN(count)].sleeping(1 + random.Float64())
	once.MaxAttempts, once.request.MaxAttempts = 1, 1

	singles := min(singlesPerShare, count/2)
	for _, k := range slices.Concat(tasks[:singles], tasks[:singles]) {
		delay := upTo(random, faultGap)
		callers.Go(func() {
			time.Sleep(delay)
			f.run(k)
		})
	}
	callers.Go(func() { f.runBatch(tasks[singles:]) })
}

func (f *fleet) awaitAnswers(callers *sync.WaitGroup) {
	f.await("every job has an answer", func() bool { return f.ledger.open.Load() == 0 || f.t.Failed() })
	require.False(f.t, f.t.Failed())
	callers.Wait()
}

func summary(record check.Record) string {
	results, entries := map[string]int{}, map[string]int{}
	for _, job := range record.Jobs {
		state := job.Answers[0].State
		if state == "LOST" {
			state += fmt.Sprint(" with max_attempts ", job.MaxAttempts)
		}
		results[state]++
	}
	for _, entry := range record.Entries {
		if entry.Execution != "" {
			entries[entry.Type]++
		}
	}
	return fmt.Sprintf("results:%s\naudit entries:%s\nruns in the workers' logs: %d", tally(results), tally(entries), len(record.Starts))
}

func tally(counts map[string]int) (text string) {
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		text += fmt.Sprintf("\n%8d %s", counts[name], name)
	}
	return text
}
