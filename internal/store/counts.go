package store

import (
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sandq-dev/sandq/internal/monitor"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var (
	verdicts = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "sandq_executions_total", Help: "Executions whose end this process recorded.",
	}, []string{"state"})
	stageSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "sandq_stage_seconds", Help: "Where the time of the executions that ran went.", Buckets: monitor.Seconds,
	}, []string{"stage", "lane"})
	entriesWritten = promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "sandq_audit_entries_total", Help: "Audit entries that this process committed.",
	}, []string{"type"})
)

// A counter that appears with its first event shows no increase, and one lost job should.
func init() { verdicts.WithLabelValues(sandqv1.State_LOST.String()) }

// count tells the metrics what a transaction has committed.
func (t *tx) count() {
	for _, entry := range t.entries {
		entriesWritten.WithLabelValues(entry.Event.Type()).Inc()
	}
	for _, e := range t.endings {
		o := e.Outcome
		verdicts.WithLabelValues(o.GetState().String()).Inc()
		if o.GetWallTime() == nil {
			continue
		}
		lane := InteractiveLane
		if e.Batch != uuid.Nil {
			lane = BatchLane
		}
		stage := func(name string, took time.Duration) {
			stageSeconds.WithLabelValues(name, laneNames[lane]).Observe(max(0, took.Seconds()))
		}
		total := e.FinishTime.Sub(CreateTime(e.ID))
		queue, compile, run := o.GetQueueTime().AsDuration(), o.GetCompilation().GetWallTime().AsDuration(), o.GetWallTime().AsDuration()
		stage("queue", queue)
		if o.GetCompilation() != nil {
			stage("compile", compile)
		}
		stage("run", run)
		stage("record", total-queue-compile-run)
		stage("total", total)
	}
}

var laneNames = map[Lane]string{InteractiveLane: "interactive", BatchLane: "batch"}
