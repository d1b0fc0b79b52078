package sandbox

import (
	"slices"
	"sync"
	"time"
)

const (
	// rightOfWay is about how long a result takes to reach its caller.
	rightOfWay = 2 * time.Millisecond
	// lull is longer than a caller who sends one job after another leaves between them.
	lull = 10 * time.Millisecond
)

// A pool keeps cells between jobs, and scrubs and prepares them off the jobs' clocks.
type pool struct {
	sandbox *Sandbox
	maxIdle int

	mu sync.Mutex
	// idle holds clean cells, the longest idle first.
	idle    []*cell
	given   time.Time
	tidying sync.WaitGroup
}

// take finds the job a cell, and tells whether it has served before.
func (p *pool) take(job *Job) (c *cell, reused bool, err error) {
	// A cell with a disk serves only the one job.
	if job.Disk == "" {
		if c := p.takeIdle(job); c != nil {
			return c, true, nil
		}
	}
	c, err = newCell(p.sandbox, job)
	return c, false, err
}

// takeIdle prefers a cell that is prepared for this kind of job. While there is room for more
// cells it leaves the others for the kinds that they are prepared for.
func (p *pool) takeIdle(job *Job) *cell {
	p.mu.Lock()
	defer p.mu.Unlock()
	usable := func(c *cell) bool {
		return c.tenant == job.Tenant && c.root == job.Root && slices.Equal(c.kept, job.Kept.Folders) && c.resident == (job.Host != nil)
	}
	i := slices.IndexFunc(p.idle, func(c *cell) bool { return usable(c) && c.seat.forker == job.Forker })
	if i < 0 && len(p.idle) >= p.maxIdle {
		i = slices.IndexFunc(p.idle, usable)
	}
	if i < 0 {
		return nil
	}
	c := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	return c
}

// quiet tells that no job has run for a while, and so that the one after this may be as far off.
func (p *pool) quiet() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sandbox.busy.Load() == 0 && time.Since(p.given) > lull
}

// give takes a cell back. One that cannot be shown clean is retired. In quiet times a caller is
// waiting for the job's result and nobody for the cell, so the result goes first.
func (p *pool) give(c *cell, sound, quiet bool) {
	p.mu.Lock()
	p.given = time.Now()
	p.mu.Unlock()
	p.tidying.Go(func() {
		if quiet {
			time.Sleep(rightOfWay)
		}
		if sound && c.renew(quiet) == nil {
			c = p.park(c)
		}
		if c != nil {
			c.close()
		}
	})
}

// park adds a cell to the idle ones, and returns the one that has to make room, if any.
func (p *pool) park(c *cell) (evicted *cell) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle = append(p.idle, c); len(p.idle) > p.maxIdle {
		evicted = p.idle[0]
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	return evicted
}

func (p *pool) close() {
	p.tidying.Wait()
	for _, c := range p.idle {
		c.close()
	}
	p.idle = nil
}
