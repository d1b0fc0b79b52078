package egress

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

const (
	// Most refusals cost a job nothing. So many get an entry each at once, and then one in each
	// countInterval; the rest are counted.
	refusalBurst  = 100
	countInterval = time.Minute
	// patience is far longer than a commit takes while the gateway and Postgres are well.
	patience = time.Second
)

var errClosed = errors.New("the attempt has ended")

// A Recorder returns once connections are in the audit trail. It waits out an outage.
type Recorder func(context.Context, []*fleetv1.Connection) error

// A journal sends an attempt's records one group at a time, so that those which come together share
// a commit.
type journal struct {
	record   Recorder
	refusals *rate.Limiter
	// wake is sent to when there is a next group. closing and closed are closed.
	wake, closing, closed chan struct{}

	mu            sync.Mutex
	numbered      int64
	sending, next *group
	counted       map[fleetv1.Connection_Refusal]int64
	delay         Delay
	err           error
}

type group struct {
	records []*fleetv1.Connection
	// awaited is when a connection first waited for it, and deserted tells that one gave up.
	awaited  time.Time
	deserted bool
	done     chan struct{}
	err      error
}

// A Delay is the worst that a slow audit did to a job's connections.
type Delay int

// A connection had to wait for longer than patience, and the job may have given up on it.
const (
	NotDelayed Delay = iota
	Delayed
	GivenUp
)

func (g *group) delay() Delay {
	switch {
	case g == nil || g.awaited.IsZero() || g.err == nil && time.Since(g.awaited) < patience:
		return NotDelayed
	case g.deserted || g.err != nil:
		return GivenUp
	}
	return Delayed
}

func newJournal(ctx context.Context, record Recorder) *journal {
	j := &journal{
		record: record, refusals: rate.NewLimiter(rate.Every(countInterval), refusalBurst), counted: map[fleetv1.Connection_Refusal]int64{},
		wake: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{}),
	}
	go j.run(ctx)
	return j
}

// add is called with mu held.
func (j *journal) add(record *fleetv1.Connection) *group {
	if j.next == nil {
		j.next = &group{done: make(chan struct{})}
		select {
		case j.wake <- struct{}{}:
		default:
		}
	}
	j.numbered++
	record.Number, j.next.records = j.numbered, append(j.next.records, record)
	return j.next
}

// commit returns nil only once the record is in the trail.
func (j *journal) commit(ctx context.Context, record *fleetv1.Connection) error {
	j.mu.Lock()
	g := j.add(record)
	if g.awaited.IsZero() {
		g.awaited = time.Now()
	}
	j.mu.Unlock()
	select {
	case <-g.done:
		return g.err
	case <-j.closed:
		return errClosed
	case <-ctx.Done():
		j.mu.Lock()
		defer j.mu.Unlock()
		g.deserted = true
		return ctx.Err()
	}
}

// note does not wait, since nothing follows from a refusal. One that may have followed a lookup is never
// just counted: its name has left the machine, and it came at the pace of connections.
func (j *journal) note(refusal *fleetv1.Connection) {
	j.mu.Lock()
	defer j.mu.Unlock()
	reason := refusal.GetRefusal()
	if reason == fleetv1.Connection_UNRESOLVED || reason == fleetv1.Connection_PRIVATE_ADDRESS || j.refusals.Allow() {
		j.add(refusal)
	} else {
		j.counted[reason]++
	}
}

func (j *journal) run(ctx context.Context) {
	defer close(j.closed)
	for ticker, last := time.Tick(countInterval), false; !last; j.send(ctx) {
		select {
		case <-j.wake:
			continue
		case <-ticker:
		case <-j.closing:
			last = true
		}
		j.mu.Lock()
		for reason, count := range j.counted {
			j.add(&fleetv1.Connection{Refusal: reason, Count: count})
		}
		clear(j.counted)
		j.mu.Unlock()
	}
}

func (j *journal) send(ctx context.Context) {
	j.mu.Lock()
	g := j.next
	j.sending, j.next = g, nil
	j.mu.Unlock()
	if g == nil {
		return
	}
	var err error
	for some := range slices.Chunk(g.records, fleetv1.MaxConnections) {
		if err = j.record(ctx, some); err != nil {
			break
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if g.err = err; j.err == nil {
		j.err = err
	}
	j.sending, j.delay = nil, max(j.delay, g.delay())
	close(g.done)
}

// takeDelay tells of the time since it was last called.
func (j *journal) takeDelay() Delay {
	j.mu.Lock()
	defer j.mu.Unlock()
	delay := max(j.delay, j.sending.delay(), j.next.delay())
	j.delay = NotDelayed
	return delay
}

// close sends what is left, and tells whether anything ever failed to go.
func (j *journal) close() error {
	close(j.closing)
	<-j.closed
	return j.err
}
