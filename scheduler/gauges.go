package scheduler

import (
	"context"
	"errors"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sandq-dev/sandq/internal/monitor"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	upGauge       = gauge("sandq_database_up", "Whether the fleet's gauges could be read.")
	leaderGauge   = gauge("sandq_leader_present", "Whether some scheduler leads.")
	queuedGauge   = gauge("sandq_queued_jobs", "Jobs that wait for a worker or for approval.", "tenant")
	runningGauge  = gauge("sandq_running_jobs", "Jobs and sessions that workers hold.", "tenant")
	storedGauge   = gauge("sandq_stored_bytes", "What counts against the storage quota.", "tenant")
	heldGauge     = gauge("sandq_awaiting_approval_jobs", "Jobs that wait for approval.")
	ageGauge      = gauge("sandq_queue_age_seconds", "The age of the oldest job that waits for a worker.", "lane")
	lagGauge      = gauge("sandq_seal_lag_seconds", "The age of the oldest audit entry that is not sealed.")
	unsealedGauge = gauge("sandq_seals_stopped", "Audit logs whose sealing has stopped at damage.")
	workersGauge  = gauge("sandq_workers", "Workers, by state.", "state")
	cpusGauge     = gauge("sandq_fleet_cpus", "Processors of the workers that are up.", "use")
	memoryGauge   = gauge("sandq_fleet_memory_bytes", "Memory of the workers that are up.", "use")
)

// gauges reads how the fleet stands from Postgres at each scrape, so a scheduler that stands by
// can tell as well as the leader.
type gauges struct{ store *store.Store }

// watch offers the gauges and the scheduler's readiness, until release.
func watch(config Config) (release func()) {
	g := gauges{config.Store}
	_ = prometheus.Register(g) // Another scheduler in this process may have.
	unready := monitor.Require(func(ctx context.Context) error {
		return errors.Join(monitor.Blame("Postgres", config.Store.Ping(ctx)), monitor.Blame("NATS", config.Bus.Ping(ctx)))
	})
	return func() {
		unready()
		prometheus.Unregister(g)
	}
}

// Describe names one gauge, which is enough for the registry to tell this collector by.
func (gauges) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- upGauge }

func (g gauges) Collect(metrics chan<- prometheus.Metric) {
	set := func(gauge *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(gauge, prometheus.GaugeValue, value, labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), monitor.Timeout)
	defer cancel()
	v, vitalsErr := g.store.Vitals(ctx)
	workers, workersErr := g.store.Workers(ctx)
	up := vitalsErr == nil && workersErr == nil
	if set(upGauge, one(up)); !up {
		return
	}
	set(leaderGauge, one(v.Leader))
	set(heldGauge, float64(v.Held))
	set(lagGauge, v.SealLag.Seconds())
	set(unsealedGauge, float64(v.SealsFailed))
	for lane, age := range v.Oldest {
		set(ageGauge, age.Seconds(), lane)
	}
	for tenant, usage := range v.Usage {
		set(queuedGauge, float64(usage.GetQueuedJobs()), tenant)
		set(runningGauge, float64(usage.GetRunningJobs()), tenant)
		set(storedGauge, float64(usage.GetStoredBytes()), tenant)
	}

	states := map[sandqv1.WorkerState]float64{sandqv1.WorkerState_UP: 0, sandqv1.WorkerState_DRAINING: 0, sandqv1.WorkerState_SILENT: 0}
	var cpus, cpusInUse, memoryMB, memoryMBInUse float64
	for _, w := range workers {
		if states[w.GetState()]++; w.GetState() == sandqv1.WorkerState_UP {
			cpus, cpusInUse = cpus+float64(w.GetCpus()), cpusInUse+float64(w.GetCpusInUse())
			memoryMB, memoryMBInUse = memoryMB+float64(w.GetMemoryMb()), memoryMBInUse+float64(w.GetMemoryMbInUse())
		}
	}
	for state, count := range states {
		set(workersGauge, count, strings.ToLower(state.String()))
	}
	set(cpusGauge, cpus, "offered")
	set(cpusGauge, cpusInUse, "taken")
	set(memoryGauge, memoryMB*(1<<20), "offered")
	set(memoryGauge, memoryMBInUse*(1<<20), "taken")
}

func one(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
