//go:build linux && chaos

package chaos

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/sandq-dev/sandq/internal/fleettest/link"
)

// A write to Postgres that is longer than this is mostly one that carries jobs.
const transactionBytes = 1000

// A fault breaks something, and returns once it has mended it.
type fault struct {
	name   string
	inject func(*fleet, *rand.Rand)
}

// A worker's silence is counted anew by each leader. So the faults that change the leader take turns
// with the others, or no worker would ever be given up for dead. Those of one act overlap.
var acts = [][]fault{{
	{"leader killed", restart(theLeader, syscall.SIGKILL)},
	{"leader paused until deposed", pauseLeader},
	{"leader's link refused", sever(theLeader, (*link.Link).Cut)},
	{"leader's link silent", sever(theLeader, (*link.Link).Stall)},
	{"leader silent in mid-write", tear(theLeader)},
	{"Postgres killed", killPostgres},
	{"worker killed", restart(aWorker, syscall.SIGKILL)},
}, {
	{"worker paused until given up", pauseWorker},
	{"worker killed", restart(aWorker, syscall.SIGKILL)},
	{"worker drained", restart(aWorker, syscall.SIGTERM)},
	{"worker's link refused", sever(aWorker, (*link.Link).Cut)},
	{"worker's link silent", sever(aWorker, (*link.Link).Stall)},
	{"gateway killed", restart(aGateway, syscall.SIGKILL)},
	{"gateway's link refused", sever(aGateway, (*link.Link).Cut)},
	{"gateway's link silent", sever(aGateway, (*link.Link).Stall)},
	{"gateway silent in mid-write", tear(aGateway)},
	{"NATS killed and wiped", wipeNATS},
}}

// A victim chooses a member, and returns it with its busy lock held.
type victim func(*fleet, *rand.Rand) *member

func theLeader(f *fleet, _ *rand.Rand) *member {
	for {
		m := f.leader()
		if m.busy.Lock(); m == f.leader() {
			return m
		}
		m.busy.Unlock()
	}
}

func aWorker(f *fleet, random *rand.Rand) *member  { return f.anyOf(f.workers, random) }
func aGateway(f *fleet, random *rand.Rand) *member { return f.anyOf(f.gateways, random) }

func (f *fleet) anyOf(members []*member, random *rand.Rand) *member {
	i := random.IntN(len(members))
	f.await("one is free of faults", func() bool {
		i = (i + 1) % len(members)
		return members[i].busy.TryLock()
	})
	return members[i]
}

func upTo(random *rand.Rand, longest time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(longest)))
}

func restart(choose victim, signal syscall.Signal) func(*fleet, *rand.Rand) {
	return func(f *fleet, random *rand.Rand) {
		m := choose(f, random)
		defer m.busy.Unlock()
		if status := m.stop(signal); signal == syscall.SIGTERM && status != 0 {
			f.t.Errorf("%s exited with %d after SIGTERM", m.name, status)
		}
		time.Sleep(upTo(random, time.Second))
		m.start()
	}
}

// sever breaks a member's ways to one thing, or the ways to it. The longest breaks outlast the lease.
func sever(choose victim, breakLink func(*link.Link)) func(*fleet, *rand.Rand) {
	return func(f *fleet, random *rand.Rand) {
		m := choose(f, random)
		defer m.busy.Unlock()
		ways := slices.DeleteFunc([][]*link.Link{m.toPostgres, m.toNATS, m.toGateways, m.links}, func(l []*link.Link) bool { return len(l) == 0 })
		links := ways[random.IntN(len(ways))]
		for _, l := range links {
			breakLink(l)
			defer l.Mend()
		}
		time.Sleep(upTo(random, 7*time.Second))
	}
}

// tear has a member fall silent inside a transaction, holding whatever it has locked. Either the
// rest of its write then arrives late, or the connection breaks.
func tear(choose victim) func(*fleet, *rand.Rand) {
	return func(f *fleet, random *rand.Rand) {
		m := choose(f, random)
		defer m.busy.Unlock()
		l := m.toPostgres[0]
		l.Tear(transactionBytes)
		defer l.Mend()
		time.Sleep(time.Second + upTo(random, 9*time.Second))
		if random.IntN(2) == 0 {
			l.Cut()
		}
	}
}

func pauseLeader(f *fleet, random *rand.Rand) {
	m := theLeader(f, random)
	defer m.busy.Unlock()
	m.signal(syscall.SIGSTOP)
	defer m.signal(syscall.SIGCONT)
	f.await("another leads", func() bool { return f.leader() != m })
	time.Sleep(upTo(random, time.Second))
}

func pauseWorker(f *fleet, random *rand.Rand) {
	m := aWorker(f, random)
	defer m.busy.Unlock()
	paused := time.Now()
	m.signal(syscall.SIGSTOP)
	defer m.signal(syscall.SIGCONT)
	f.await("the worker is given up", func() bool {
		said := f.journal.last(`up for dead" worker=` + m.current.Load().name)
		// A leader says nothing of a worker that has no job, and that it has never heard.
		elected := f.journal.last("msg=leading")
		return said.time.After(paused) || elected.time.After(paused) && time.Since(elected.time) > 40*time.Second
	})
}

func killPostgres(f *fleet, random *rand.Rand) {
	f.postgres.stop(syscall.SIGKILL)
	time.Sleep(upTo(random, time.Second))
	f.postgres.start()
}

func wipeNATS(f *fleet, random *rand.Rand) {
	node := f.nats[0]
	node.stop(syscall.SIGKILL)
	f.wipe(node)
	time.Sleep(upTo(random, time.Second))
	node.start()
}
