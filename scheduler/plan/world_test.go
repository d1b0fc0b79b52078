package plan_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/scheduler/plan"
)

var patience = plan.Patience{Silence: 20 * time.Second, Muster: 20 * time.Second, Return: 10 * time.Minute}

// A world is a plan with a model of what Postgres and the workers would do around it.
type world struct {
	t     require.TestingT
	plan  *plan.Plan
	epoch int64
	now   time.Time
	ids   uint64

	queue   []*store.QueuedJob // by id
	results map[uuid.UUID]*fleetv1.Outcome
	known   []store.Worker
	offers  map[uuid.UUID]*fleetv1.Offer
	quotas  map[string]*sandqv1.Quota
	// assigned is every attempt made, in order.
	assigned []store.QueuedJob
	late     []store.LateResult
	// read counts the jobs that the plan has had read.
	read int
	// deaf says that notices do not arrive, and unheard are those.
	deaf    bool
	unheard []store.QueuedJob
}

func newWorld(t require.TestingT) *world {
	w := &world{t: t, now: time.Unix(1e9, 0), results: map[uuid.UUID]*fleetv1.Outcome{}, offers: map[uuid.UUID]*fleetv1.Offer{}}
	w.newTerm()
	return w
}

func (w *world) newTerm() {
	w.epoch++
	w.plan = plan.New(w.epoch, patience, w.known, w.held(uuid.Nil))
}

func (w *world) newID() (id uuid.UUID) {
	w.ids++
	binary.BigEndian.PutUint64(id[:], w.ids)
	return id
}

func (w *world) join(cpus, memoryMB int32) uuid.UUID {
	id := w.newID()
	w.offers[id] = &fleetv1.Offer{Name: "worker", Cpus: cpus, MemoryMb: memoryMB, Runtimes: []*fleetv1.Runtime{{Name: "python"}}}
	w.beat(id, fleetv1.Phase_PHASE_UNSPECIFIED)
	return id
}

// beat is the heartbeat of a worker that has received all that it was assigned.
func (w *world) beat(worker uuid.UUID, phase fleetv1.Phase) {
	beat := &fleetv1.Heartbeat{Offer: w.offers[worker], Phase: phase}
	for _, job := range w.held(worker) {
		beat.Held = append(beat.Held, job.Assignment)
	}
	missing, err := w.plan.Heartbeat(worker, beat, w.now)
	require.NoError(w.t, err)
	require.Empty(w.t, missing)
	require.Subset(w.t, w.plan.Directive(worker).GetHold(), beat.GetHeld())
}

// elapse lets time pass, during which only the given workers are heard.
func (w *world) elapse(d time.Duration, alive ...uuid.UUID) {
	for range d / time.Second {
		w.now = w.now.Add(time.Second)
		w.plan.Elapse(time.Second)
		for _, worker := range alive {
			w.beat(worker, fleetv1.Phase_PHASE_UNSPECIFIED)
		}
	}
	w.settle()
}

type option func(*store.QueuedJob)

func interactive(j *store.QueuedJob) { j.Lane = store.InteractiveLane }
func tenant(name string) option      { return func(j *store.QueuedJob) { j.Tenant = name } }
func cpus(n int32) option            { return func(j *store.QueuedJob) { j.CPUs = n } }
func memory(mb int32) option         { return func(j *store.QueuedJob) { j.MemoryMB = mb } }
func disk(mb int32) option           { return func(j *store.QueuedJob) { j.DiskMB = mb } }
func labels(text string) option      { return func(j *store.QueuedJob) { j.Labels = text } }
func losses(n int32) option          { return func(j *store.QueuedJob) { j.Attempt, j.Losses = n, n } }
func attempts(n int32) option        { return func(j *store.QueuedJob) { j.MaxAttempts = n } }

// submit commits n jobs, and returns the last.
func (w *world) submit(n int, options ...option) (job *store.QueuedJob) {
	for range n {
		job = &store.QueuedJob{
			ID: w.newID(), Line: store.Line{Tenant: "a", Lane: store.BatchLane},
			Need: store.Need{Runtime: "python", CPUs: 1, MemoryMB: 1}, MaxAttempts: 3,
		}
		for _, apply := range options {
			apply(job)
		}
		w.queue = append(w.queue, job)
		switch {
		case job.Lane != store.InteractiveLane:
		case w.deaf:
			w.unheard = append(w.unheard, *job)
		default:
			w.plan.Submitted(*job)
		}
	}
	return job
}

// hearLate delivers the notices that were thought lost, whatever has since become of their jobs.
func (w *world) hearLate() {
	for _, job := range w.unheard {
		w.plan.Submitted(job)
	}
	w.unheard = nil
}

// held lists the jobs of one worker, or with uuid.Nil of all.
func (w *world) held(worker uuid.UUID) (jobs []store.QueuedJob) {
	for _, job := range w.queue {
		if job.Assignment != 0 && (worker == uuid.Nil || job.WorkerID == worker) {
			jobs = append(jobs, *job)
		}
	}
	return jobs
}

var (
	stopped  = &fleetv1.Report{Ending: &fleetv1.Report_Outcome{Outcome: &fleetv1.Outcome{State: sandqv1.State_CANCELLED}}}
	fault    = &fleetv1.Report{Ending: &fleetv1.Report_Fault{Fault: "the disk is on fire"}}
	drained  = &fleetv1.Report{Ending: &fleetv1.Report_Interrupted{Interrupted: "shutting down"}}
	returned = &fleetv1.Report{Ending: &fleetv1.Report_Returned{Returned: "busy"}}
)

func (w *world) report(like *fleetv1.Report, jobs ...store.QueuedJob) {
	for _, job := range jobs {
		w.plan.Report(job.WorkerID, job.ID, job.Attempt, &fleetv1.Report{Number: job.Assignment, Ending: like.GetEnding()}, w.now)
	}
}

// warmUp has the workers finish so many jobs at once that they are trusted with a waiting line.
func (w *world) warmUp() {
	for w.submit(100); len(w.queue) > 0; w.report(success(), w.held(uuid.Nil)...) {
		w.settle()
	}
}

// fronts are what a survey finds.
func (w *world) fronts() (fronts []store.Front) {
	byLine := map[store.Line][]store.Class{}
	for _, job := range w.queue {
		if job.Assignment == 0 && !job.IsCall() && !slices.Contains(byLine[job.Line], job.Class()) {
			byLine[job.Line], fronts = append(byLine[job.Line], job.Class()), append(fronts, job.Front())
		}
	}
	for _, classes := range byLine {
		slices.Sort(classes)
	}
	return slices.DeleteFunc(fronts, func(f store.Front) bool { return slices.Index(byLine[f.Line], f.Class) >= store.MaxClasses })
}

// settle surveys the queue, and commits steps until there are none.
func (w *world) settle() {
	for _, job := range w.queue {
		if job.Assignment == 0 {
			w.plan.Allow(job.Tenant, w.quotas[job.Tenant])
		}
	}
	w.plan.Surveyed(w.fronts()...)
	w.plan.Called(w.firstCalls()...)
	w.steps()
}

// steps is settle without the survey.
func (w *world) steps() {
	for {
		reads := w.plan.Wanted()
		for _, read := range reads {
			var jobs []store.QueuedJob
			from, _ := w.find(read.From)
			for _, job := range w.queue[from:] {
				if len(jobs) < read.Limit && job.Assignment == 0 && job.Line == read.Line && job.Class() == read.Class {
					jobs = append(jobs, *job)
				}
			}
			w.plan.Refill(read, jobs)
			w.read += len(jobs)
		}
		turns := w.readTurns()
		if step := w.plan.Next(w.now); !step.Empty() {
			w.commit(step)
			w.plan.Committed()
		} else if len(reads)+turns == 0 {
			return
		}
	}
}

func (w *world) find(id uuid.UUID) (int, bool) {
	return slices.BinarySearchFunc(w.queue, id, func(job *store.QueuedJob, id uuid.UUID) int { return bytes.Compare(job.ID[:], id[:]) })
}

func (w *world) commit(step *store.Step) {
	w.known = slices.DeleteFunc(w.known, func(known store.Worker) bool { return slices.Contains(step.Forgotten, known.ID) })
	w.known, w.late = append(w.known, step.Joined...), append(w.late, step.Late...)
	for _, setback := range step.Setbacks {
		i, found := w.find(setback.Job.ID)
		require.True(w.t, found)
		job := w.queue[i]
		require.Equal(w.t, *job, setback.Job)
		job.WorkerID, job.Assignment = uuid.Nil, 0
		if setback.Cause != "" && !setback.Uncharged {
			job.Losses++
		}
	}
	for _, ending := range step.Endings {
		i, found := w.find(ending.ID)
		if ending.Worker == "" && (!found || w.queue[i].Attempt != ending.Attempt) {
			continue // A late notice can have the plan reject a job that no longer waits.
		}
		require.True(w.t, found, "a second result")
		require.Equal(w.t, w.queue[i].Attempt, ending.Attempt)
		w.queue, w.results[ending.ID] = slices.Delete(w.queue, i, i+1), ending.Outcome
	}
	for _, handout := range step.Handouts {
		for _, a := range handout.Assignments {
			if i, found := w.find(a.Job.ID); found && w.queue[i].Assignment == 0 && w.queue[i].Attempt+1 == a.Job.Attempt && w.inTurn(a.Job) {
				*w.queue[i], a.Spec = a.Job, []byte{}
				w.assigned = append(w.assigned, a.Job)
				w.checkPlacement(a.Job)
			}
		}
	}
}

// checkPlacement holds every attempt of every test to the rules that no placement may break.
func (w *world) checkPlacement(job store.QueuedJob) {
	offer, held := w.offers[job.WorkerID], w.held(job.WorkerID)
	require.Less(w.t, job.Losses, job.MaxAttempts)
	require.True(w.t, job.CPUs <= offer.GetCpus() && job.MemoryMB <= offer.GetMemoryMb() && job.DiskMB <= offer.GetDiskMb(), "the job can never start there")
	if job.Session != uuid.Nil {
		w.checkSessions(job, held)
		return
	}
	var cpus, memoryMB int32
	for _, other := range held {
		require.LessOrEqual(w.t, other.Assignment, job.Assignment, "numbers must rise")
		require.False(w.t, job.Losses >= 2 && other.MaxAttempts == 1 && other.Session == uuid.Nil, "a suspect must not join a job that runs once")
		cpus, memoryMB = cpus+other.Slots(), memoryMB+other.MemoryMB
	}
	if job.MaxAttempts-job.Losses == 1 {
		spare := job.Lane == store.InteractiveLane && job.CPUs == 1 && (cpus <= offer.GetCpus()+1 || callsFit(held, job, offer))
		require.True(w.t, memoryMB <= offer.GetMemoryMb() && (cpus <= offer.GetCpus() || spare), "a last attempt must start at once")
	}
}

// callsFit tells whether a worker's calls before job all have processors of their own, so that
// whatever it holds beyond its processors is only waiting.
func callsFit(held []store.QueuedJob, job store.QueuedJob, offer *fleetv1.Offer) bool {
	slices.SortFunc(held, func(a, b store.QueuedJob) int { return cmp.Compare(a.Assignment, b.Assignment) })
	var cpus int32
	for _, other := range held {
		if cpus += other.Slots(); other.ID != job.ID && !other.Hosts && other.Lane == store.InteractiveLane && cpus > offer.GetCpus() {
			return false
		}
	}
	return true
}

// success is new each time, since a plan writes to the outcome that it is given.
func success() *fleetv1.Report {
	return &fleetv1.Report{Ending: &fleetv1.Report_Outcome{Outcome: &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED}}}
}
