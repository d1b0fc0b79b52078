package runner

import (
	"context"
	"crypto/sha256"
	"slices"
	"sync"
	"time"
)

const (
	// buildLife is short because a build holds a tenant's content, which may be erased.
	buildLife = 3 * time.Minute
	// buildRoom is how much memory all the builds that are kept may take. One may take a quarter.
	buildRoom = 128 << 20
	// buildOverhead is what each counts for beside its bytes, which bounds their number.
	buildOverhead = 16 << 10
)

// A buildKey names what is compiled. A failure is known by its limits too, which may be its cause.
type buildKey struct {
	tenant  string
	content [sha256.Size]byte
	limits  string
}

func (k buildKey) anyLimits() buildKey { return buildKey{tenant: k.tenant, content: k.content} }

// builds keeps recent builds in memory, and has like requests share one compile.
type builds struct {
	life time.Duration
	room int64

	mu       sync.Mutex
	underWay map[buildKey]*compiling
	kept     map[buildKey]*keptBuild
	// tenants has each one's kept builds, the oldest first.
	tenants map[string]*tenantBuilds
	size    int64
}

type compiling struct {
	done chan struct{}
	// build stays nil if the compile was cancelled or lost, which says nothing to those who wait.
	build *build
}

type keptBuild struct {
	*build
	expiry *time.Timer
}

type tenantBuilds struct {
	keys []buildKey
	size int64
}

func newBuilds(life time.Duration, room int64) *builds {
	return &builds{
		life: life, room: room,
		underWay: map[buildKey]*compiling{}, kept: map[buildKey]*keptBuild{}, tenants: map[string]*tenantBuilds{},
	}
}

// get gives the build for key, and tells whether another call made it.
func (b *builds) get(ctx context.Context, key buildKey, compile func() (*build, error)) (_ *build, cached bool, err error) {
	for {
		found, c, mine := b.find(key)
		switch {
		case found != nil:
			return found, true, nil
		case mine:
			c.build, err = compile()
			b.finish(key, c)
			return c.build, false, err
		}
		select {
		case <-ctx.Done():
			return nil, false, ctx.Err()
		case <-c.done:
		}
		if c.build != nil {
			return c.build, true, nil
		}
	}
}

func (b *builds) find(key buildKey) (_ *build, _ *compiling, mine bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, k := range []buildKey{key.anyLimits(), key} {
		if kept, found := b.kept[k]; found {
			return kept.build, nil, false
		}
	}
	if c, found := b.underWay[key]; found {
		return nil, c, false
	}
	b.underWay[key] = &compiling{done: make(chan struct{})}
	return nil, b.underWay[key], true
}

func (b *builds) finish(key buildKey, c *compiling) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.underWay, key)
	close(c.done)
	// A compile that was stopped at a limit might pass the next time.
	if c.build == nil || c.build.stopped || c.build.size() > b.room/4 {
		return
	}
	if c.build.failure == nil {
		key = key.anyLimits()
	}
	b.keep(key, c.build)
	// Whoever has the most gives way, so that one tenant's builds cannot push out all the others'.
	for b.size > b.room {
		largest := b.tenants[key.tenant]
		for _, t := range b.tenants {
			if largest == nil || t.size > largest.size {
				largest = t
			}
		}
		b.drop(largest.keys[0])
	}
}

func (b *builds) keep(key buildKey, built *build) {
	b.drop(key)
	if b.tenants[key.tenant] == nil {
		b.tenants[key.tenant] = &tenantBuilds{}
	}
	t := b.tenants[key.tenant]
	t.keys, t.size, b.size = append(t.keys, key), t.size+built.size(), b.size+built.size()
	b.kept[key] = &keptBuild{built, time.AfterFunc(b.life, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.drop(key)
	})}
}

func (b *builds) drop(key buildKey) {
	kept, found := b.kept[key]
	if !found {
		return
	}
	kept.expiry.Stop()
	delete(b.kept, key)
	t := b.tenants[key.tenant]
	i := slices.Index(t.keys, key)
	t.keys, t.size, b.size = slices.Delete(t.keys, i, i+1), t.size-kept.size(), b.size-kept.size()
	if len(t.keys) == 0 {
		delete(b.tenants, key.tenant)
	}
}
