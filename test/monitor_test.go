//go:build linux

package test

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A spanSink is an OpenTelemetry collector.
type spanSink struct {
	mu    sync.Mutex
	spans []*otlp.Span
	raw   strings.Builder
}

func (s *spanSink) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	s.raw.Write(body)
	request := &collector.ExportTraceServiceRequest{}
	_ = proto.Unmarshal(body, request)
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			s.spans = append(s.spans, scope.Spans...)
		}
	}
}

// parents gives the name of each span's parent in a trace, or its id if that is not here.
func (s *spanSink) parents(trace string) map[string]string {
	names, parents := map[string]string{}, map[string]string{}
	for _, span := range s.spans {
		names[string(span.SpanId)] = span.Name
	}
	for _, span := range s.spans {
		if hex.EncodeToString(span.TraceId) == trace {
			parents[span.Name] = cmp.Or(names[string(span.ParentSpanId)], hex.EncodeToString(span.ParentSpanId))
		}
	}
	return parents
}

func TestAnOperatorSeesTheQueueAndTheTraceButNothingThatAJobHolds(t *testing.T) {
	t.Parallel()
	const marker, trace, callerSpan = "MARKER-of-private-text", "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	sink := &spanSink{}
	traces := httptest.NewServer(sink)
	defer traces.Close()
	s := newShell(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+traces.URL)
	dev := s.start("", append(devArgs(s.home), "--monitor-listen", "127.0.0.1:0", "--log-json", "--log-level", "debug",
		"--", "sh", "-c", "echo $SANDQ_ADDRESS $SANDQ_URL $SANDQ_API_KEY; exec sleep 1000")...)
	dev.until(t, "it was up", func() bool { return strings.HasSuffix(dev.stdout.String(), "\n") })
	ways := strings.Fields(dev.stdout.String())
	u := newUser(t, access{ways[0], ways[1], ways[2]})
	operator := u
	operator.url, operator.key = "http://"+regexp.MustCompile(`"serving metrics","address":"(.*?)"`).FindStringSubmatch(dev.stderr.String())[1], ""
	dev.until(t, "it was ready", func() bool { code, _ := operator.http(http.MethodGet, "/readyz", ""); return code == http.StatusOK })

	_, err := u.API().UpdateTenant(t.Context(), &sandqv1.UpdateTenantRequest{Name: "dev", Quota: &sandqv1.Quota{RunningJobs: 1}})
	require.NoError(t, err)
	_, err = u.API().SetSecret(t.Context(), &sandqv1.SetSecretRequest{Name: "TOKEN", Value: "secret-" + marker})
	require.NoError(t, err)
	job := strings.ReplaceAll(`{"language": "python", "code": "print('@'); exit('@')", "stdin": "@", "args": ["@"], "env": {"A": "@"},
		"labels": {"@": "@"}, "end_user": "@", "files": [{"path": "@", "text": "@"}], "secrets": ["TOKEN"]}`, "@", marker)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, u.url+"/v1/executions:run", strings.NewReader(job))
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + u.key}, "Traceparent": {"00-" + trace + "-" + callerSpan + "-01"}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	u.http(http.MethodPost, "/v1/executions:run", `{"language": "`+marker+`", "code": "`+marker+`"}`)
	u.run(&sandqv1.Job{Language: "python", ColdStart: true})
	u.runCode("?wait_seconds=0.5", object{"language": "bash", "code": "sleep 1000"})
	for _, job := range []*sandqv1.Job{{Language: "bash", RequireApproval: true}, endless(), endless(), endless()} {
		_, err = u.Submit(t.Context(), job)
		require.NoError(t, err)
	}

	var metrics string
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, metrics = operator.http(http.MethodGet, "/metrics", "")
		for _, line := range []string{
			`sandq_executions_total{state="FAILED"} 1`, `sandq_executions_total{state="REJECTED"} 1`, `sandq_executions_total{state="LOST"} 0`,
			`sandq_python_starts_total{start="warm"} 1`, `sandq_python_starts_total{start="cold"} 1`, `sandq_run_code_shed_total 1`,
			`sandq_queued_jobs{tenant="dev"} [23]`, `sandq_awaiting_approval_jobs 1`, `sandq_stored_bytes{tenant="dev"} [1-9]\d+`,
			`sandq_queue_age_seconds{lane="interactive"} (0\.|[1-9]).*`, `sandq_queue_age_seconds{lane="batch"} 0`, `sandq_seal_lag_seconds 0`,
			`sandq_workers{state="up"} 1`, `sandq_leader_present 1`, `sandq_stage_seconds_count{lane="interactive",stage="run"} [23]`,
			`sandq_call_seconds_count{code="InvalidArgument",method="RunExecution"} 1`,
		} {
			assert.True(c, regexp.MustCompile("(?m)^"+line+"$").MatchString(metrics), line)
		}
	}, patience, 100*time.Millisecond)
	for _, file := range []string{"../docs/monitoring.md", "../deploy/alerts.yml"} {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, name := range regexp.MustCompile(`\bsandq_\w+`).FindAllString(string(text), -1) {
			// Only a gateway with TLS has a certificate, so test/operations looks for that one.
			assert.True(t, strings.Contains(metrics, "\n"+name) || strings.HasPrefix(name, "sandq_certificate_"), "%s names %s", file, name)
		}
	}

	log := dev.signal(t, syscall.SIGTERM).stderr
	traces.Close()
	const call = "sandq.v1.SandqService/RunExecution"
	require.Equal(t, map[string]string{call: callerSpan, "attempt": call, "queue": "attempt", "prepare": "attempt", "run": "attempt"}, sink.parents(trace))
	require.Contains(t, log, `"msg":"starting"`, "the log has the debug level")
	for line := range strings.Lines(log) {
		require.True(t, json.Valid([]byte(line)), line)
	}
	for _, told := range []string{log, metrics, sink.raw.String()} {
		require.NotContains(t, told, marker)
		require.NotContains(t, told, u.key)
	}
}
