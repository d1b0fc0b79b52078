package plan

import (
	"math"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
)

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

// reserve sets a worker aside for the rest of the round, for a job that found no room.
func (r *round) reserve(c *cursor, job *store.QueuedJob, leastLoaded *worker) {
	w := leastLoaded
	// A job that any one ending makes room for has no need to choose.
	if job.CPUs > 1 || suspect(*job) || w.load() < 1 {
		w = r.soonestEmpty(&c.reservation, job)
	}
	w.reserved, c.reserving = true, true
	r.reserved++
	if w.load() < 1 {
		c.idling = true
		if c.blocked == 0 {
			c.claim = job.ID
		}
	}
}

// soonestEmpty chooses the worker whose oldest attempt is youngest, since a job that has run long
// is likely to go on. The choice stands until another worker has twice ended all that it held.
func (r *round) soonestEmpty(held *reservation, job *store.QueuedJob) *worker {
	if held.job != job.ID {
		*held = reservation{job: job.ID, since: r.now}
	}
	stands := held.worker != nil && held.worker.usable() && !held.worker.reserved
	if stands && r.now.Before(held.settled) {
		return held.worker
	}
	var best *worker
	var youngest uint64
	for _, w := range r.usable {
		if w.reserved || !w.suits(job.Need) {
			continue
		}
		if oldest := w.oldest(); oldest > youngest {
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

// oldest is the lowest number among the attempts that are not closing.
func (w *worker) oldest() uint64 {
	oldest := uint64(math.MaxUint64)
	for number, a := range w.open {
		if !a.closing {
			oldest = min(oldest, number)
		}
	}
	return oldest
}
