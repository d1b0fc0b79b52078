package plan_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/scheduler/plan"
)

const tick = time.Millisecond

// A customer is a tenant that never runs out of jobs.
type customer struct {
	name         string
	weight, cpus int32
	lane         store.Lane
	// Each job takes between half of length and one and a half times it.
	length  time.Duration
	waiting []store.QueuedJob
	// With sessions, all its jobs are calls in that many, each of which always has another waiting.
	sessions int
	// had is its slot time, as the workers know it.
	had time.Duration
}

type task struct {
	job             store.QueuedJob
	owner           *customer
	length, ran     time.Duration
	received, ended time.Time
}

// A machine does as a worker does: it starts jobs in order, lets results linger, and hands back what
// has waited a second.
type machine struct {
	id                      uuid.UUID
	free                    int32
	waiting, running, ended []*task
}

// A simulation runs a plan against machines on a clock of its own. It keeps no history, so unlike a
// world it can take a million jobs.
type simulation struct {
	*world
	random    *rand.Rand
	machines  []*machine
	customers map[string]*customer
	hosted    map[uuid.UUID]*customer // by session
}

func newSimulation(t require.TestingT, seed uint64, workers int, cpus int32) *simulation {
	s := &simulation{world: newWorld(t), random: rand.New(rand.NewPCG(seed, 0)), customers: map[string]*customer{}, hosted: map[uuid.UUID]*customer{}}
	for range workers {
		s.machines = append(s.machines, &machine{id: s.join(cpus, 1<<20), free: cpus})
	}
	return s
}

func (s *simulation) add(c customer) *customer {
	c.weight, c.cpus = max(c.weight, 1), max(c.cpus, 1)
	s.customers[c.name] = &c
	s.plan.Allow(c.name, &sandqv1.Quota{Weight: c.weight, RunningJobs: 1 << 20})
	if c.sessions == 0 {
		s.plan.Waiting(store.Front{Line: store.Line{Tenant: c.name, Lane: c.lane}, Class: c.need().Class()})
	}
	for range c.sessions {
		s.hosted[s.open(tenant(c.name)).ID] = &c
	}
	return &c
}

func (c *customer) need() store.Need {
	return store.Need{Runtime: "python", CPUs: c.cpus, MemoryMB: 1}
}

// run lets time pass, and starts the count of slot time anew.
func (s *simulation) run(d time.Duration) {
	for _, c := range s.customers {
		c.had = 0
	}
	for range d / tick {
		s.now = s.now.Add(tick)
		news := s.now.UnixMilli()%250 == 0
		if news {
			s.plan.Elapse(250 * time.Millisecond)
			for _, m := range s.machines {
				s.beatOf(m)
			}
		}
		for _, m := range s.machines {
			news = s.work(m) || news
		}
		if news {
			s.step()
		}
	}
}

func (s *simulation) beatOf(m *machine) {
	_, err := s.plan.Heartbeat(m.id, &fleetv1.Heartbeat{}, s.now)
	require.NoError(s.t, err)
	m.waiting = slices.DeleteFunc(m.waiting, func(k *task) bool {
		stuck := s.now.Sub(k.received) > time.Second
		if stuck {
			s.tell(k, returned)
			k.job.WorkerID, k.job.Assignment = uuid.Nil, 0
			k.owner.waiting = append(k.owner.waiting, k.job)
		}
		return stuck
	})
}

func (s *simulation) tell(k *task, like *fleetv1.Report) {
	report := &fleetv1.Report{Number: k.job.Assignment, Ending: like.GetEnding(), Ran: durationpb.New(k.ran)}
	s.plan.Report(k.job.WorkerID, k.job.ID, k.job.Attempt, report, s.now)
}

func (s *simulation) work(m *machine) (reported bool) {
	for len(m.waiting) > 0 {
		i := max(0, slices.IndexFunc(m.waiting, func(k *task) bool { return k.job.Lane == store.InteractiveLane }))
		if m.waiting[i].job.CPUs > m.free {
			break
		}
		m.free, m.running = m.free-m.waiting[i].job.CPUs, append(m.running, m.waiting[i])
		m.waiting = slices.Delete(m.waiting, i, i+1)
	}
	m.running = slices.DeleteFunc(m.running, func(k *task) bool {
		k.ran, k.owner.had = k.ran+tick, k.owner.had+tick*time.Duration(k.job.CPUs)
		if k.ran >= k.length {
			k.ended, m.free, m.ended = s.now, m.free+k.job.CPUs, append(m.ended, k)
		}
		return k.ran >= k.length
	})
	if len(m.ended) == 0 || len(m.ended) < len(m.waiting) && s.now.Sub(m.ended[0].ended) < 100*time.Millisecond {
		return false
	}
	for _, k := range m.ended {
		s.tell(k, success())
	}
	m.ended = nil
	return true
}

func (s *simulation) step() {
	for _, front := range s.plan.Wanted() {
		c := s.customers[front.Tenant]
		slices.SortFunc(c.waiting, func(a, b store.QueuedJob) int { return bytes.Compare(a.ID[:], b.ID[:]) })
		for len(c.waiting) < plan.LineLength {
			c.waiting = append(c.waiting, store.QueuedJob{
				ID: s.newID(), Line: front.Line, Need: c.need(), MaxAttempts: 3,
			})
		}
		s.plan.Refill(front, slices.Clone(c.waiting[:plan.LineLength]))
	}
	turns := s.plan.WantedTurns()
	for i, t := range turns {
		call := store.QueuedJob{ID: s.newID(), Line: store.Line{Tenant: s.hosted[t.Session].name}, Need: s.hosted[t.Session].need(), MaxAttempts: 1}
		call.Session, call.MemoryMB = t.Session, 0
		turns[i].Calls = []store.QueuedJob{call, call}
	}
	s.plan.TakeTurns(turns)
	for _, handout := range s.plan.Next(s.now).Handouts {
		m := s.machines[slices.IndexFunc(s.machines, func(m *machine) bool { return m.id == handout.Worker.ID })]
		for _, a := range handout.Assignments {
			c := s.customers[a.Job.Tenant]
			if a.Spec = []byte{}; a.Job.Hosts {
				continue
			}
			if i := slices.IndexFunc(c.waiting, func(job store.QueuedJob) bool { return job.ID == a.Job.ID }); i >= 0 {
				copy(c.waiting[1:], c.waiting[:i])
				c.waiting = c.waiting[1:]
			}
			length := c.length/2 + time.Duration(s.random.Int64N(int64(c.length)))
			m.waiting = append(m.waiting, &task{job: a.Job, owner: c, length: length, received: s.now})
		}
	}
	s.plan.Committed()
}

// share is a customer's part of the slot time given out in the last run.
func (s *simulation) share(c *customer) float64 {
	var all time.Duration
	for _, other := range s.customers {
		all += other.had
	}
	return float64(c.had) / float64(all)
}
