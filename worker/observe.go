package worker

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/tracing"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

var pythonStarts = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "sandq_python_starts_total", Help: "Python jobs that this worker ran, by whether they were forked from a warm interpreter.",
}, []string{"start"})

// observe tells the metrics and the job's trace of an attempt that began then, and has now ended.
func observe(a *attempt, began time.Time, report *fleetv1.Report) {
	o := report.GetOutcome()
	if a.spec.GetLanguage() == language.Python.Name && !a.spec.IsCall() && o.GetWallTime() != nil {
		start := "warm"
		if o.GetWarmProfile() == "" {
			start = "cold"
		}
		pythonStarts.WithLabelValues(start).Inc()
	}
	if a.spec.GetTraceParent() == "" {
		return
	}
	id, _ := uuid.FromBytes(a.assignment.GetExecutionId())
	accepted := a.received.Add(-a.assignment.GetWaited().AsDuration())
	ctx, whole := tracing.Tracer.Start(tracing.Continue(context.Background(), a.spec.GetTraceParent(), ""), "attempt",
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithTimestamp(accepted), trace.WithAttributes(
			attribute.Stringer("sandq.execution", id), attribute.Int("sandq.attempt", int(a.assignment.GetAttempt())),
			attribute.String("sandq.tenant", a.assignment.GetTenant()), attribute.String("sandq.runtime", a.spec.RuntimeName())))
	defer whole.End()
	at := accepted
	stage := func(name string, took time.Duration) {
		if took > 0 {
			_, span := tracing.Tracer.Start(ctx, name, trace.WithTimestamp(at))
			at = at.Add(took)
			span.End(trace.WithTimestamp(at))
		}
	}
	stage("queue", began.Sub(accepted))
	if o == nil {
		whole.SetStatus(codes.Error, "the attempt gave no verdict")
		return
	}
	whole.SetAttributes(attribute.Stringer("sandq.state", o.GetState()), attribute.String("sandq.warm_profile", o.GetWarmProfile()))
	stage("prepare", o.GetQueueTime().AsDuration()-began.Sub(accepted))
	stage("compile", o.GetCompilation().GetWallTime().AsDuration())
	stage("run", o.GetWallTime().AsDuration())
}

// ready says why the worker would be given no job now.
func (w *Worker) ready(context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.draining():
		return errors.New("draining")
	case time.Since(w.directed) > outOfTouchAfter:
		return errors.New("no scheduler answers")
	}
	return nil
}
