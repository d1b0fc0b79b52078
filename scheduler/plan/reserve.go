package plan

import (
	"math"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
)

// maxReserved is how many workers one line may hold back.
const maxReserved = 4

// A reservation is the worker that a job is waiting to see emptied.
type reservation struct {
	job    uuid.UUID
	worker *worker
	// outrun says that another worker has since ended all that it held. issued is the latest
	// assignment number as of that, or else of the choice.
	outrun bool
	issued uint64
	// since is when the job first reserved any worker. It keeps this one at least until settled,
	// which doubles its wait, so that in the end it stays as long as a worker takes to empty.
	since, settled time.Time
}

// reserve sets a worker aside for the rest of the round, for the job at a mark. It takes none that
// would do for an earlier job of the line that has reserved one: there it waits its turn.
func (r *round) reserve(c *cursor, m *mark) {
	if m.reserving || len(c.reservers) == maxReserved {
		return
	}
	job := m.job()
	open := func(w *worker) bool {
		return !w.reserved && w.suits(job.Need) && r.admits(w, job) && !slices.ContainsFunc(c.reservers, w.suits)
	}
	var w *worker
	for _, other := range r.candidates(job) {
		if open(other) && (w == nil || other.before(w, job)) {
			w = other
		}
	}
	if w == nil {
		if !job.IsCall() && !job.Hosts {
			r.makeWay(job)
		}
		return
	}
	// A job that any one ending makes room for has no need to choose.
	if job.CPUs > 1 || suspect(*job) || w.load() < 1 {
		w = r.soonestEmpty(&m.reservation, job, open)
	}
	// Until the jobs that bar a suspect have ended, which may take days, others are not in its way.
	if suspect(*job) && w.barring > 0 {
		w.awaited = true
	} else {
		w.reserved, w.idling, c.reservers = true, w.load() < 1, append(c.reservers, job.Need)
		r.reserved++
	}
	m.reserving = true
	if w.load() < 1 {
		m.idling = true
		if m.blocked == 0 {
			m.claim = job.ID
		}
	}
}

// soonestEmpty chooses the worker whose oldest attempt is youngest, since a job that has run long
// is likely to go on. The choice stands until another worker has twice ended all that it held.
func (r *round) soonestEmpty(held *reservation, job *store.QueuedJob, open func(*worker) bool) *worker {
	if held.job != job.ID {
		*held = reservation{job: job.ID, since: r.now}
	}
	stands := held.worker != nil && held.worker.usable() && open(held.worker)
	if stands && r.now.Before(held.settled) {
		return held.worker
	}
	var best *worker
	var youngest uint64
	for _, w := range r.usable {
		if !open(w) {
			continue
		}
		if oldest := w.oldest(job); oldest > youngest {
			best, youngest = w, oldest
		}
	}
	if stands && youngest <= held.issued {
		return held.worker
	}
	if held.outrun = stands && !held.outrun; !held.outrun {
		held.worker = best
	}
	held.issued, held.settled = r.issued, r.now.Add(max(horizon, r.now.Sub(held.since)))
	return held.worker
}

// oldest is the lowest number among the attempts that are in a job's way.
func (w *worker) oldest(job *store.QueuedJob) uint64 {
	onlyBarred := suspect(*job) && w.barring > 0 && w.load() < 1
	oldest := uint64(math.MaxUint64)
	for number, a := range w.open {
		if !a.closing && !a.job.Hosts && (!onlyBarred || a.barsSuspects()) {
			oldest = min(oldest, number)
		}
	}
	return oldest
}
