package analyst

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	idleLife = time.Minute
	// A process that has worked this long on one source may have grown large.
	tiring = 200 * time.Millisecond
)

// A pool starts processes as they are needed, and stops those that are not.
type pool struct {
	turns chan struct{}

	mutex sync.Mutex
	// By tenant, for those that have an analysis running or waiting.
	shares map[string]*share
	idle   []*process
}

// A share lets a tenant take, or wait for, only half of all the turns.
type share struct {
	turns   chan struct{}
	callers int
}

var thePool = sync.OnceValue(func() *pool {
	return &pool{turns: make(chan struct{}, 2*min(runtime.GOMAXPROCS(0), 4)), shares: map[string]*share{}}
})

// Analyse has a source analysed for a tenant. An error is ctx's or ErrUnavailable.
func Analyse(ctx context.Context, tenant string, request *Request) (*Reply, error) {
	p := thePool()
	own := p.join(tenant)
	defer p.leave(tenant)
	for _, turn := range []chan struct{}{own, p.turns} {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	// One that has been idle may have been killed meanwhile.
	if idle := p.take(); idle != nil {
		if reply, err := p.ask(ctx, idle, request); err == nil || ctx.Err() != nil {
			return reply, err
		}
	}
	fresh, err := start()
	if err != nil {
		return nil, fmt.Errorf("%w: starting an analyst: %w", ErrUnavailable, err)
	}
	return p.ask(ctx, fresh, request)
}

func (p *pool) join(tenant string) (turns chan struct{}) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.shares[tenant] == nil {
		p.shares[tenant] = &share{turns: make(chan struct{}, cap(p.turns)/2)}
	}
	p.shares[tenant].callers++
	return p.shares[tenant].turns
}

func (p *pool) leave(tenant string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.shares[tenant].callers--; p.shares[tenant].callers == 0 {
		delete(p.shares, tenant)
	}
}

func (p *pool) ask(ctx context.Context, analyst *process, request *Request) (*Reply, error) {
	reply, alive, err := analyst.ask(ctx, request)
	if alive && reply.Spent > tiring {
		analyst.stop()
	} else if alive {
		p.put(analyst)
	}
	return reply, err
}

// take returns the process that was last used, so that the others grow old.
func (p *pool) take() *process {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	last := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	last.retirement.Stop()
	return last
}

func (p *pool) put(analyst *process) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, analyst)
	analyst.retirement = time.AfterFunc(idleLife, func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if i := slices.Index(p.idle, analyst); i >= 0 {
			p.idle = slices.Delete(p.idle, i, i+1)
			go analyst.stop()
		}
	})
}
