package gateway

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sandq-dev/sandq/internal/store"
)

const (
	// A gateway writes this many summaries to a log at once, and from then on one a minute. Counting
	// goes on meanwhile, so a flood costs detail and promptness, but no call goes uncounted.
	summaryBurst    = 60
	summaryInterval = time.Minute

	// Past this many kinds of call that wait for their summary, further ones lose their method, and
	// past twice as many their caller too. So no one key can take the names off others' calls, or its
	// own, by trying every method. With a kind for each reason they still fit a burst.
	maxRebuffKinds     = 24
	maxRebuffAddresses = 16
)

// rebuffs counts the calls that a gateway turns away, and writes summaries of them. What it holds
// and what it writes depend on the number of tenants, and on nothing that a caller chooses.
type rebuffs struct {
	store *store.Store

	mu sync.Mutex
	// logs is by tenant, with "" for calls that have none. Quiet ones are dropped.
	logs map[string]*rebuffLog
}

type rebuffLog struct {
	// sums are in the order of their first calls.
	sums   []store.Rebuffs
	budget *rate.Limiter
}

func newRebuffs(db *store.Store) *rebuffs {
	return &rebuffs{store: db, logs: map[string]*rebuffLog{}}
}

// count notes one call. Of its actor, only the address need be known.
func (r *rebuffs) count(by store.Actor, kind store.Rebuff) {
	kind.Principal, kind.Key = by.Principal, by.Key
	now := time.Now()
	r.add(by.Tenant, store.Rebuffs{Rebuff: kind, Count: 1, First: now, Last: now, Addresses: []string{by.Address}})
}

func (r *rebuffs) add(tenant string, more store.Rebuffs) {
	r.mu.Lock()
	defer r.mu.Unlock()
	log := r.logs[tenant]
	if log == nil {
		log = &rebuffLog{budget: rate.NewLimiter(rate.Every(summaryInterval), summaryBurst)}
		r.logs[tenant] = log
	}
	alike := func(sum store.Rebuffs) bool { return sum.Rebuff == more.Rebuff }
	if len(log.sums) >= maxRebuffKinds && !slices.ContainsFunc(log.sums, alike) {
		more.Method = ""
	}
	if len(log.sums) >= 2*maxRebuffKinds && !slices.ContainsFunc(log.sums, alike) {
		more.Rebuff = store.Rebuff{Unauthenticated: more.Unauthenticated, Reason: more.Reason}
	}
	if i := slices.IndexFunc(log.sums, alike); i >= 0 {
		merge(&log.sums[i], more)
	} else {
		log.sums = append(log.sums, more)
	}
}

func merge(sum *store.Rebuffs, more store.Rebuffs) {
	sum.Count += more.Count
	if more.First.Before(sum.First) {
		sum.First = more.First
	}
	if more.Last.After(sum.Last) {
		sum.Last = more.Last
	}
	sum.MoreAddresses = sum.MoreAddresses || more.MoreAddresses
	for _, address := range more.Addresses {
		switch {
		case slices.Contains(sum.Addresses, address):
		case len(sum.Addresses) < maxRebuffAddresses:
			sum.Addresses = append(sum.Addresses, address)
		default:
			sum.MoreAddresses = true
		}
	}
}

// summarise writes summaries until ctx ends, which is after the last call, and then all that are left.
func (g *Gateway) summarise(ctx context.Context) {
	const name = "summing up refused calls"
	r := g.guard.rebuffs
	g.service.repeat(ctx, name, r.writeDue)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if err := r.write(ctx, r.take(time.Now(), true)); err != nil {
		g.service.log.Warn(name+" failed; the last of them are not on record", "error", err)
	}
}

// writeDue writes the oldest summaries that each log's budget allows.
func (r *rebuffs) writeDue(ctx context.Context) error {
	return r.write(ctx, r.take(time.Now(), false))
}

func (r *rebuffs) take(now time.Time, all bool) map[string][]store.Rebuffs {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken := map[string][]store.Rebuffs{}
	for tenant, log := range r.logs {
		n := 0
		for n < len(log.sums) && (all || log.budget.AllowN(now, 1)) {
			n++
		}
		if n > 0 {
			taken[tenant], log.sums = log.sums[:n:n], log.sums[n:]
		} else if log.budget.TokensAt(now) >= summaryBurst {
			delete(r.logs, tenant)
		}
	}
	return taken
}

// write puts back what it cannot commit. A commit whose answer is lost is therefore counted twice.
func (r *rebuffs) write(ctx context.Context, taken map[string][]store.Rebuffs) (err error) {
	for tenant, sums := range taken {
		if failure := r.store.RecordRebuffs(ctx, tenant, sums); failure != nil {
			err = errors.Join(err, failure)
			for _, sum := range sums {
				r.add(tenant, sum)
			}
		}
	}
	return err
}
