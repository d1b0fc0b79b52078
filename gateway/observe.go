package gateway

import (
	"context"
	"path"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.opentelemetry.io/otel/attribute"
	otelcodes "go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/internal/monitor"
	"github.com/sandq-dev/sandq/internal/tracing"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var callSeconds = promauto.NewHistogramVec(prometheus.HistogramOpts{
	Name: "sandq_call_seconds", Help: "How long the API's calls took, through any front end.", Buckets: monitor.Seconds,
}, []string{"method", "code"})

// observe times a call, and gives it a span in its caller's trace.
func observe(ctx context.Context, method string) (_ context.Context, ended func(error)) {
	began, span := time.Now(), trace.SpanFromContext(context.Background())
	// Front ends check the key before each request, and that would be a second trace of it.
	if !rules[method].keyless && method != sandqv1.SandqService_GetCaller_FullMethodName {
		header := func(name string) string { return strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",") }
		ctx, span = tracing.Tracer.Start(tracing.Continue(ctx, header("traceparent"), header("tracestate")), method[1:], trace.WithSpanKind(trace.SpanKindServer))
	}
	return ctx, func(err error) {
		code := status.Code(err)
		callSeconds.WithLabelValues(path.Base(method), code.String()).Observe(time.Since(began).Seconds())
		span.SetAttributes(attribute.Int("rpc.grpc.status_code", int(code)))
		if code == codes.Internal || code == codes.Unavailable || code == codes.DataLoss {
			span.SetStatus(otelcodes.Error, code.String()) // The message may quote the request.
		}
		span.End()
	}
}

// ready does not depend on NATS, without which a gateway is only slower.
func (s *service) ready(ctx context.Context) error {
	return monitor.Blame("Postgres", s.store.Ping(ctx))
}
