package analyst

import (
	"context"
	"fmt"
	"hash/maphash"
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
	// A tenant can take only half of all the turns. Tenants share shares by a hash.
	turns  chan struct{}
	shares [256]chan struct{}
	seed   maphash.Seed

	mutex sync.Mutex
	idle  []*process
}

var thePool = sync.OnceValue(func() *pool {
	share := min(runtime.GOMAXPROCS(0), 4)
	p := &pool{turns: make(chan struct{}, 2*share), seed: maphash.MakeSeed()}
	for i := range p.shares {
		p.shares[i] = make(chan struct{}, share)
	}
	return p
})

// Analyse has a source analysed for a tenant. An error is never the source's doing.
func Analyse(ctx context.Context, tenant string, request *Request) (*Reply, error) {
	p := thePool()
	for _, turn := range []chan struct{}{p.shareOf(tenant), p.turns} {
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
		return nil, fmt.Errorf("starting an analyst: %w", err)
	}
	return p.ask(ctx, fresh, request)
}

func (p *pool) shareOf(tenant string) chan struct{} {
	return p.shares[maphash.String(p.seed, tenant)%uint64(len(p.shares))]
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
