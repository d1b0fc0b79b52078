package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A worker stays shut to new sessions this long after a job last found that sessions leave it no room.
// A round may not reach every job, so that has to outlast several.
const shutFor = 5 * time.Second

// A hoard is what sessions hold of a worker. Unlike what jobs hold, it is no use waiting for.
type hoard struct{ memoryMB, diskMB int64 }

func (h hoard) with(need store.Need, sign int) hoard {
	return hoard{h.memoryMB + int64(sign)*int64(need.MemoryMB), h.diskMB + int64(sign)*int64(need.DiskMB)}
}

func (h hoard) within(offer *fleetv1.Offer, quarters int64) bool {
	return 4*h.memoryMB <= quarters*int64(offer.GetMemoryMb()) && 4*h.diskMB <= quarters*int64(offer.GetDiskMb())
}

// countSession adds a session to what its worker holds, or with -1 takes it out.
func (w *worker) countSession(job store.QueuedJob, sign int) {
	w.hoard, w.hoards[job.Tenant] = w.hoard.with(job.Need, sign), w.hoards[job.Tenant].with(job.Need, sign)
	w.sessions[job.ID] = true
	if sign < 0 {
		delete(w.sessions, job.ID)
	}
	if w.hoards[job.Tenant] == (hoard{}) {
		delete(w.hoards, job.Tenant)
	}
}

// admits tells whether a worker's sessions leave room for a job that it suits. Sessions get three
// quarters of a worker, so that jobs always have some. A tenant with several gets half, so that other
// tenants do.
func (r *round) admits(w *worker, job *store.QueuedJob) bool {
	if !job.Hosts {
		return len(w.sessions) == 0 || w.hoard.with(job.Need, 1).within(w.Offer, 4)
	}
	own, has := w.hoards[job.Tenant]
	return !r.now.Before(w.shut) && w.hoard.with(job.Need, 1).within(w.Offer, 3) && (!has || own.with(job.Need, 1).within(w.Offer, 2))
}

// crowdedOut lists the usable workers that suit a job, if sessions leave it room on none.
func (r *round) crowdedOut(job *store.QueuedJob) (suited []*worker) {
	if slices.ContainsFunc(r.usable, func(w *worker) bool { return w.suits(job.Need) && r.admits(w, job) }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.usable), func(w *worker) bool { return !w.suits(job.Need) })
}

// makeWay keeps new sessions off one worker for a job that sessions have crowded out, so that it has its
// turn in the end. Meanwhile that worker runs other jobs.
func (r *round) makeWay(job *store.QueuedJob) {
	if suited := r.crowdedOut(job); len(suited) > 0 {
		slices.MinFunc(suited, func(a, b *worker) int { return int(a.hoard.memoryMB - b.hoard.memoryMB) }).shut = r.now.Add(shutFor)
	}
}

// turnAway rejects a session that others have crowded out, and tells whether it did. It might otherwise
// wait for hours.
func (r *round) turnAway(job *store.QueuedJob) bool {
	suited := r.crowdedOut(job)
	unheard := func(w *worker) bool {
		return w.heard.IsZero() && w.silence < r.patience.Silence && w.suits(job.Need) && r.admits(w, job)
	}
	if len(suited) == 0 || slices.ContainsFunc(r.roster, unheard) {
		return false
	}
	why := "sessions may hold three quarters of a worker's memory and disk, and one tenant's sessions half"
	if slices.ContainsFunc(suited, func(w *worker) bool { return r.now.Before(w.shut) }) {
		why += "; one worker takes no more until a large job has run"
	}
	outcome := fleetv1.Unrun(sandqv1.State_REJECTED, fmt.Sprintf(
		"no worker has room for a session that needs %d MiB with its files (%s): close a session, lower limits.memory_mb, or add a worker", job.MemoryMB, why))
	outcome.LimitHit = sandqv1.Limit_MEMORY
	r.endWaiting(*job, outcome)
	return true
}

// lostInSession is the outcome of a session or a call whose one attempt was lost.
func (p *Plan) lostInSession(a *attempt, cause, detail string) *fleetv1.Outcome {
	switch {
	case a.job.Hosts:
		return fleetv1.Unrun(sandqv1.State_LOST, cause+detail)
	case cause == causeFault && p.sessions[a.job.Session].open():
		return fleetv1.Unrun(sandqv1.State_LOST, cause+detail+"; the call may have run in part or whole, and is not repeated")
	}
	return gone(sandqv1.State_LOST, cause+detail, "has no result, though it may have run")
}
