package plan

import (
	"slices"

	"github.com/sandq-dev/sandq/internal/store"
)

const maxRefused = 16

// A cursor is a round's way through a line: oldest first, whatever the class.
type cursor struct {
	*line
	marks []mark
	// reservers are the needs of its jobs that have reserved a worker.
	reservers []store.Need
}

// A mark is a class, and how many jobs at its front have found no room in this round.
type mark struct {
	*class
	blocked int
	// reserving says that one of those has reserved a worker, which is all that a class may.
	reserving bool
	// refused has one of each kind among them, up to maxRefused.
	refused []*store.QueuedJob
}

func newCursor(l *line) *cursor {
	c := &cursor{line: l, marks: make([]mark, len(l.classes))}
	for i, k := range l.classes {
		c.marks[i].class = k
	}
	return c
}

// oldest is the mark at the oldest job that has not been tried, or nil if all have.
func (c *cursor) oldest() (oldest *mark) {
	for i := range c.marks {
		if m := &c.marks[i]; m.blocked < len(m.jobs) && (oldest == nil || older(m.job().ID, oldest.job().ID)) {
			oldest = m
		}
	}
	return oldest
}

func (m *mark) job() *store.QueuedJob { return m.jobs[m.blocked] }

// pass goes by a job that found no room, and those behind it that are like one that found none.
func (m *mark) pass() {
	if len(m.refused) < maxRefused {
		m.refused = append(m.refused, m.job())
	}
	m.blocked++
	like := func(refused *store.QueuedJob) bool {
		next := m.job()
		// Sessions are alike but for their ids, and so are the calls that go to one worker.
		need := next.Need
		need.Session = refused.Session
		return need == refused.Need && next.WorkerID == refused.WorkerID && next.Losses == refused.Losses && next.MaxAttempts == refused.MaxAttempts
	}
	for m.blocked < len(m.jobs) && slices.ContainsFunc(m.refused, like) {
		m.blocked++
	}
}

// take removes the job at the mark. Closing the gap from the front moves only the blocked jobs.
func (m *mark) take() {
	copy(m.jobs[1:], m.jobs[:m.blocked])
	m.jobs = m.jobs[1:]
}
