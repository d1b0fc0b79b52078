package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const (
	// A worker is given about this much work ahead, going by how fast it has been finishing jobs.
	// That is enough to run on while its results linger, and with long jobs it comes to none.
	horizon   = 250 * time.Millisecond
	maxWindow = 1024
)

// An attempt is one that a worker holds, or should.
type attempt struct {
	job       store.QueuedJob
	worker    *worker
	sent      time.Time
	cancelled bool
	// closing is set once its end is in the step. Until that commits, the worker must go on holding it.
	closing, handedBack bool
	// youth is how much longer it is young. spared says that another is blamed if it is lost.
	youth  time.Duration
	spared bool

	account *account
	// started says that it is thought to be running. The rest are seconds: how long it was expected to
	// run, how long it has, and how much longer it is expected to.
	started            bool
	guess, ran, booked float64
}

type worker struct {
	store.Worker
	runtimes map[string]string // digests by name
	// present says that it has been heard in this term, and not given up since.
	present, draining bool
	silence, absence  time.Duration
	// heard and phase are those of its last heartbeat in this term.
	heard time.Time
	phase fleetv1.Phase

	open map[uint64]*attempt
	// What its open attempts add up to, but for those that are closing.
	cpus, memoryMB, diskMB int64
	jobs                   [store.BatchLane + 1]int
	// sessions are among those, but not among jobs. hoard is what they hold, and hoards that by tenant.
	// It takes no new one before shut.
	sessions map[uuid.UUID]bool
	hoard    hoard
	hoards   map[string]hoard
	shut     time.Time
	// suspects are those on trial, and barring the attempts that no suspect may join.
	suspects, barring int
	// beyond are the numbers of the interactive ones that may have no processor of their own, and
	// passer is that of the one that was let past a reservation, if any.
	beyond map[uint64]bool
	passer uint64

	// pace counts its recent results, each fading with the horizon as of paced.
	pace  float64
	paced time.Time
	// latest is the number of its newest assignment.
	latest uint64
	// These hold for one round. awaited says that it is reserved only against jobs that bar suspects,
	// and idling that its reservation keeps processors idle. emptying is the last round's idling.
	reserved, awaited, idling, emptying bool
}

func (p *Plan) enrol(stored store.Worker) *worker {
	w := &worker{
		Worker: stored, runtimes: map[string]string{}, open: map[uint64]*attempt{}, beyond: map[uint64]bool{},
		sessions: map[uuid.UUID]bool{}, hoards: map[string]hoard{},
	}
	w.heed(stored.Offer)
	p.workers[w.ID], p.roster = w, append(p.roster, w)
	return w
}

// heed takes in its offer, which changes only by gaining a runtime whose image has arrived.
func (w *worker) heed(offer *fleetv1.Offer) {
	w.Offer = offer
	for _, runtime := range offer.GetRuntimes() {
		w.runtimes[runtime.GetName()] = runtime.GetDigest()
	}
}

func (w *worker) usable() bool { return w.present && !w.draining }

func (w *worker) reservedAgainst(job *store.QueuedJob) bool {
	return w.reserved || w.awaited && wouldBarSuspects(job)
}

func (p *Plan) hold(w *worker, job store.QueuedJob, sent time.Time) {
	a := &attempt{job: job, worker: w, sent: sent, youth: trialLength, account: p.account(job.Tenant)}
	w.open[job.Assignment] = a
	w.count(job, 1)
	a.countTrial(1)
	a.open()
	if job.Session != uuid.Nil {
		p.enter(a)
	}
}

func (a *attempt) unload() {
	a.worker.count(a.job, -1)
	a.countTrial(-1)
	a.settle()
}

// running works out which attempts the worker has started: as many as fit, oldest first, and one in
// the spare slot. Interactive ones go first, but displace none that was already thought to run.
func (w *worker) running() (attempts []*attempt) {
	turn := func(a *attempt) int {
		if a.started {
			return -1
		}
		return int(a.job.Lane)
	}
	waiting := w.unsettled()
	slices.SortStableFunc(waiting, func(a, b *attempt) int { return cmp.Compare(turn(a), turn(b)) })
	cpus, memoryMB, diskMB := w.Offer.GetCpus(), w.Offer.GetMemoryMb(), w.Offer.GetDiskMb()
	for _, a := range waiting {
		interactive := a.job.Lane == store.InteractiveLane
		fits := a.job.MemoryMB <= memoryMB && a.job.DiskMB <= diskMB && (a.job.Hosts || a.job.CPUs <= cpus || cpus >= 0 && interactive && a.job.CPUs == 1)
		if !fits && !a.started {
			break
		}
		cpus, memoryMB, diskMB = cpus-a.job.Slots(), memoryMB-a.job.MemoryMB, diskMB-a.job.DiskMB
		attempts = append(attempts, a)
	}
	return attempts
}

func (w *worker) count(job store.QueuedJob, sign int) {
	w.memoryMB += int64(sign) * int64(job.MemoryMB)
	w.diskMB += int64(sign) * int64(job.DiskMB)
	if job.Hosts {
		w.countSession(job, sign)
		return
	}
	w.cpus += int64(sign) * int64(job.CPUs)
	w.jobs[job.Lane] += sign
	switch {
	case w.cpus <= int64(w.Offer.GetCpus()):
		clear(w.beyond)
	case sign < 0:
		delete(w.beyond, job.Assignment)
	case job.Lane == store.InteractiveLane:
		w.beyond[job.Assignment] = true
	}
	if job.Assignment == w.passer {
		w.passer = 0
	}
}

func (w *worker) fade(now time.Time) {
	w.pace *= math.Exp(-float64(now.Sub(w.paced)) / float64(horizon))
	w.paced = now
}

// suits tells whether the worker could run such a job, were it idle.
func (w *worker) suits(need store.Need) bool {
	if need.IsCall() {
		return w.sessions[need.Session]
	}
	return w.runs(need) && need.CPUs <= w.Offer.GetCpus() && need.MemoryMB <= w.Offer.GetMemoryMb() &&
		need.DiskMB <= w.Offer.GetDiskMb() && w.Offer.HasLabels(need.Labels)
}

func (w *worker) load() float64 { return float64(w.cpus) / float64(w.Offer.GetCpus()) }

// before prefers the less loaded worker. Among equals, batches go round the fleet, while interactive
// jobs keep to the first, whose cells are warm.
// Sessions spread out, since their calls cannot.
func (w *worker) before(other *worker, job *store.QueuedJob) bool {
	if mine, theirs := len(w.sessions)*int(other.Offer.GetCpus()), len(other.sessions)*int(w.Offer.GetCpus()); job.Hosts && mine != theirs {
		return mine < theirs
	}
	if mine, theirs := w.load(), other.load(); mine != theirs {
		return mine < theirs
	}
	return job.Lane == store.BatchLane && w.latest < other.latest
}

// A room is how a worker could take a job. A lower one is better.
type room int

const (
	freeSlot room = iota
	// A worker runs one small interactive job beyond its processors.
	spareSlot
	// inTheWay is either of those, on a worker that another job is waiting to see emptied.
	inTheWay
	waitingLine
	noRoom
)

// hasSpare tells whether the processors in use are surely no more than those offered. Batch jobs
// cannot make them more: those that were sent ahead hold none.
func (w *worker) hasSpare() bool { return len(w.beyond) == 0 && w.suspects == 0 }

// A dead worker's waiting jobs are charged like its running ones, so a last attempt never waits there.
// But a session and its calls would be lost with the worker in any case.
func mayWait(job *store.QueuedJob) bool {
	return job.MaxAttempts-job.Losses > 1 && !suspect(*job) || job.Session != uuid.Nil
}

// windowOpen tells whether another job of a lane may be sent ahead.
func (w *worker) windowOpen(lane store.Lane) bool {
	ahead := w.jobs[store.InteractiveLane]
	if lane == store.BatchLane {
		ahead += w.jobs[store.BatchLane]
	}
	return ahead < min(int(w.pace), maxWindow)
}

// mayTake is false if no job of a lane, however small, could be placed here in this round.
func (w *worker) mayTake(lane store.Lane) bool {
	return !w.reserved && (w.load() < 1 || w.windowOpen(lane)) || lane == store.InteractiveLane && w.hasSpare()
}

// roomFor is for a job that the worker suits.
func (w *worker) roomFor(job *store.QueuedJob) room {
	fits := job.IsCall() || w.memoryMB+int64(job.MemoryMB) <= int64(w.Offer.GetMemoryMb()) && w.diskMB+int64(job.DiskMB) <= int64(w.Offer.GetDiskMb())
	switch {
	case w.suspects > 0, suspect(*job) && w.barring > 0:
		return noRoom
	case fits && (job.Hosts || w.cpus+int64(job.CPUs) <= int64(w.Offer.GetCpus())):
		return freeSlot
	case fits && job.Lane == store.InteractiveLane && job.CPUs == 1 && w.hasSpare():
		return spareSlot
	case mayWait(job) && w.windowOpen(job.Lane):
		return waitingLine
	}
	return noRoom
}
