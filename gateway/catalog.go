package gateway

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	describeTimeout = time.Second
	musterInterval  = 100 * time.Millisecond
)

// A catalog is a gateway's copy of the runtimes that workers have offered. It may be a second old,
// so it is enough to accept a job by, but not to refuse one.
type catalog struct {
	store   *store.Store
	bus     *bus.Bus
	muster  time.Duration
	started time.Time
	latest  atomic.Pointer[edition]
}

// An edition is the catalog as one read found it.
type edition struct {
	runtimes *check.Runtimes
	// read is when that began. mustering says that the fleet was too new to be said to lack anything.
	read      time.Time
	mustering bool
}

func newCatalog(config Config) *catalog {
	return &catalog{store: config.Store, bus: config.Bus, muster: config.Muster, started: time.Now()}
}

func (c *catalog) refresh(ctx context.Context) (*edition, error) {
	read := time.Now()
	offered, age, err := c.store.OfferedRuntimes(ctx)
	if err != nil {
		return nil, err
	}
	if len(offered) == 0 {
		age = read.Sub(c.started)
	}
	e := &edition{read: read, mustering: age < c.muster}
	e.runtimes = check.NewRuntimes(offered, e.mustering || len(offered) == 0)
	c.latest.Store(e)
	return e, nil
}

// consult runs a check on the catalog. It fails for a missing runtime only by an edition that is
// later than the request, so all of a request's mistakes cost one read. In a new fleet it waits.
func consult[T any](ctx context.Context, c *catalog, received time.Time, try func(*check.Runtimes) (T, error)) (found T, err error) {
	for e := c.latest.Load(); ; {
		if e != nil {
			found, err = try(e.runtimes)
			fault, faulty := errors.AsType[*check.FieldError](err)
			fresh := !e.read.Before(received)
			if !faulty || !fault.Unoffered || fresh && !e.mustering {
				return found, err
			}
			if fresh {
				time.Sleep(musterInterval)
			}
		}
		if e, err = c.refresh(ctx); err != nil {
			return found, err
		}
	}
}

func (c *catalog) keepUp(ctx context.Context) error {
	if _, err := c.refresh(ctx); err != nil {
		return err
	}
	return c.describe(ctx)
}

// describe asks a worker that offers it for the packages of each version that has none stored. One
// that nobody answers for is left for next time.
func (c *catalog) describe(ctx context.Context) error {
	versions, err := c.store.UndescribedRuntimes(ctx)
	if err != nil || len(versions) == 0 {
		return err
	}
	offerers, err := c.store.Offerers(ctx)
	if err != nil {
		return err
	}
	var asking sync.WaitGroup
	failures := make([]error, len(versions))
	for i, version := range versions {
		asking.Go(func() {
			brief, cancel := context.WithTimeout(ctx, describeTimeout)
			defer cancel()
			if runtime, err := c.bus.AskAbout(brief, offerers[version], version.Name, version.Digest); err == nil {
				failures[i] = c.store.DescribeRuntime(ctx, version, runtime.GetPackages())
			}
		})
	}
	asking.Wait()
	return errors.Join(failures...)
}

func (s *service) ListRuntimes(ctx context.Context, _ *sandqv1.ListRuntimesRequest) (*sandqv1.ListRuntimesResponse, error) {
	if err := s.catalog.describe(ctx); err != nil {
		return nil, err
	}
	runtimes, err := s.store.Runtimes(ctx)
	return &sandqv1.ListRuntimesResponse{Runtimes: runtimes}, err
}
