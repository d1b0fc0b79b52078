// Package monitor owns what a process tells its operator's tools over HTTP: whether it is ready,
// and its metrics. Each metric is declared beside what it counts.
package monitor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Timeout bounds a check of readiness, or the reading of a metric.
const Timeout = 3 * time.Second

// A Check says why a service cannot do its work now.
type Check func(context.Context) error

// checks has a *Check for each service that runs in this process.
var checks sync.Map

// Require makes the process's readiness depend on check, until release.
func Require(check Check) (release func()) {
	checks.Store(&check, nil)
	return func() { checks.Delete(&check) }
}

// Handler serves /metrics, /livez and /readyz. Once serving ends, the process is not ready.
func Handler(serving context.Context) http.Handler {
	mux := http.NewServeMux()
	// What needs Postgres is left out while that is away, and the rest is still served.
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.DefaultGatherer, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 4,
	}))
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if serving.Err() != nil {
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		} else if err := ready(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ready")
		}
	})
	return mux
}

func ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	err := errors.New("starting")
	for check := range checks.Range {
		if err = (*check.(*Check))(ctx); err != nil {
			break
		}
	}
	return err
}

// Seconds are the buckets of every duration: from 1 ms to over an hour, by factors of about three.
var Seconds = []float64{.001, .003, .01, .03, .1, .3, 1, 3, 10, 30, 100, 300, 1000, 4000}

// Blame words a failure to reach a dependency, leaving out the cause: it may name users and hosts,
// and these answers need no key. The log has it.
func Blame(dependency string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New("cannot reach " + dependency)
}
