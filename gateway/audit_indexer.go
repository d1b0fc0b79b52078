package gateway

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/sandq-dev/sandq/internal/store"
)

// An index that lags makes searches slower and never wrong, so jobs come first. While the logs grow
// by busyRate entries a second, the indexer rests for restFactor times as long as it works. That falls
// as a log's index falls behind, by half at halvingLag entries, so that no load outruns it for ever.
const (
	busyRate   = 300
	restFactor = 20
	halvingLag = 500_000
)

// An indexer keeps the trail's index up to date. Those of several gateways share the work.
type indexer struct {
	store *store.Store
	// entries is how many there were at the time of counted.
	entries int64
	counted time.Time
	busy    bool
	resume  time.Time
}

// catchUp returns when there is nothing to index, or when it is time to rest.
func (x *indexer) catchUp(ctx context.Context) error {
	for {
		backlog, err := x.store.IndexBacklog(ctx)
		if err != nil {
			return err
		}
		yields := x.observe(backlog, time.Now())
		if len(backlog.Tasks) == 0 || yields && time.Now().Before(x.resume) {
			return nil
		}
		// No tenant then waits behind another, nor do gateways all want the same log.
		rand.Shuffle(len(backlog.Tasks), func(i, j int) { backlog.Tasks[i], backlog.Tasks[j] = backlog.Tasks[j], backlog.Tasks[i] })
		began := time.Now()
		for _, task := range backlog.Tasks {
			if err = errors.Join(err, x.store.IndexBlock(ctx, task)); yields || time.Since(began) > choreInterval {
				break
			}
		}
		if yields {
			x.resume = time.Now().Add(rest(time.Since(began), backlog.Behind))
		}
		if err != nil {
			return err
		}
	}
}

// observe tells whether the indexer should give way to jobs.
func (x *indexer) observe(backlog store.IndexBacklog, now time.Time) (yields bool) {
	if elapsed := now.Sub(x.counted); elapsed >= choreInterval {
		x.busy = float64(backlog.Entries-x.entries) > busyRate*elapsed.Seconds()
		x.entries, x.counted = backlog.Entries, now
	}
	return x.busy
}

func rest(worked time.Duration, behind int64) time.Duration {
	return time.Duration(float64(worked) * restFactor / (1 + float64(behind)/halvingLag))
}
