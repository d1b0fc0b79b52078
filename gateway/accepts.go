package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sandq-dev/sandq/internal/store"
)

const (
	maxGroup      = 64
	commitTimeout = 15 * time.Second
)

// accepts lets concurrent callers share a commit. A caller that finds none under way commits at
// once, on its own goroutine. Those that arrive meanwhile form the next group, and the first of
// them commits it. Each tenant has its own line, as its log would make its commits take turns
// anyway, and so that one tenant's trouble is not another's.
type accepts struct {
	store *store.Store

	mu    sync.Mutex
	lines map[string][]*group // the first is committing
}

type group struct {
	jobs []*store.Submission
	turn chan struct{} // closed when it is first in line
	done chan struct{} // closed once err is set
	err  error
}

func newAccepts(db *store.Store) *accepts {
	return &accepts{store: db, lines: map[string][]*group{}}
}

// accept stores a job. It does not give up when ctx ends, since others may share the commit.
func (a *accepts) accept(ctx context.Context, job *store.Submission) error {
	if len(job.Blobs) > 0 || len(job.Spec.GetFolders()) > 0 || job.Aliases != nil {
		// Megabytes would hold up everybody else in the group, and a busy volume or session would fail them.
		return a.store.Accept(ctx, []*store.Submission{job})
	}
	shared, err := a.share(ctx, job)
	if shared && (pastCeiling(err) || errors.Is(err, store.ErrContentGone)) {
		// There was no room for the whole group, or one's file was deleted, but this one may get in.
		return a.store.Accept(ctx, []*store.Submission{job})
	}
	return err
}

// share commits a job with its group, and tells whether that held any other.
func (a *accepts) share(ctx context.Context, job *store.Submission) (shared bool, err error) {
	g, leads := a.join(job)
	if !leads {
		<-g.done
		return true, g.err
	}
	// The time starts before the turn does, so that a long line drains while Postgres hangs.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	<-g.turn
	defer a.leave(job.By.Tenant, g)
	g.err = errors.New("the commit of a group was abandoned") // what the others see after a panic
	g.err = a.store.Accept(ctx, g.jobs)
	return len(g.jobs) > 1, g.err
}

func (a *accepts) join(job *store.Submission) (g *group, leads bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	line := a.lines[job.By.Tenant]
	if last := len(line) - 1; last > 0 && len(line[last].jobs) < maxGroup {
		line[last].jobs = append(line[last].jobs, job)
		return line[last], false
	}
	g = &group{jobs: []*store.Submission{job}, turn: make(chan struct{}), done: make(chan struct{})}
	if len(line) == 0 {
		close(g.turn)
	}
	a.lines[job.By.Tenant] = append(line, g)
	return g, true
}

func (a *accepts) leave(tenant string, g *group) {
	close(g.done)
	a.mu.Lock()
	defer a.mu.Unlock()
	if rest := a.lines[tenant][1:]; len(rest) > 0 {
		a.lines[tenant] = rest
		close(rest[0].turn)
	} else {
		delete(a.lines, tenant)
	}
}
