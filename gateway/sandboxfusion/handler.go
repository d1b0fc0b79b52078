// Package sandboxfusion owns the front end that speaks SandboxFusion's protocol, for RL trainers.
//
// Those clients score any failure but a 504 as a wrong answer. So whatever waiting can mend is
// waited out, and what is left at the client's deadline, or when the gateway stops, is cancelled
// and answered with 504.
package sandboxfusion

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/gateway/internal/front"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	maxWaitSeconds = 1e6
	// In an outage a key cannot be checked, and a stranger may be made to wait with this much of a body.
	maxUncheckedBytes = 4 << 20
)

var shed = promauto.NewCounter(prometheus.CounterOpts{
	Name: "sandq_run_code_shed_total", Help: "Requests to /run_code that got 504, or whose client gave up first.",
})

type handler struct {
	api      sandqv1.SandqServiceClient
	stopping <-chan struct{}
}

// Mount adds the protocol's routes, which call the service behind conn. Once stopping is closed,
// no request waits any longer.
func Mount(mux *http.ServeMux, conn grpc.ClientConnInterface, stopping <-chan struct{}) {
	mux.Handle("POST /run_code", &handler{sandqv1.NewSandqServiceClient(conn), stopping})
	mux.HandleFunc("GET /v1/ping", func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, "pong") })
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	reply, err := h.serve(w, r)
	refusal := status.Convert(err)
	httpStatus := http.StatusGatewayTimeout
	switch refusal.Code() {
	case codes.OK:
		answer(w, http.StatusOK, reply)
		return
	case codes.Unauthenticated:
		// No Basic challenge: a browser would remember the key, and send it for any site's form.
		httpStatus, refusal = http.StatusUnauthorized, status.New(codes.Unauthenticated, refusal.Message()+"; in a URL, give it as http://sandq:KEY@HOST/run_code")
	case codes.PermissionDenied:
		httpStatus = http.StatusForbidden
	case codes.InvalidArgument, codes.FailedPrecondition, codes.ResourceExhausted:
		httpStatus = http.StatusUnprocessableEntity
	default:
		shed.Inc()
	}
	answer(w, httpStatus, map[string]string{"detail": refusal.Message()})
}

func (h *handler) serve(w http.ResponseWriter, r *http.Request) (*reply, error) {
	arrived := time.Now()
	caller := front.Context(r, authorization(r))
	asked, err := h.admit(caller, http.MaxBytesReader(w, r.Body, front.MaxBodyBytes))
	if err != nil {
		return nil, err
	}
	wait := asked.waitSeconds()
	if given := r.URL.Query().Get("wait_seconds"); given != "" {
		if wait, err = strconv.ParseFloat(given, 64); err != nil || !(wait > 0) {
			return nil, status.Error(codes.InvalidArgument, "wait_seconds must be a number above 0")
		}
	}
	ctx, stop := context.WithDeadline(caller, arrived.Add(time.Duration(min(wait, maxWaitSeconds)*float64(time.Second))))
	defer stop()
	execution, err := h.run(ctx, asked.job())
	if err != nil {
		return nil, err
	}
	reply := replyTo(execution)
	return reply, h.fetch(ctx, asked, execution.GetResult(), reply)
}

// admit reads no body without a key. In an outage it reads a small one, which tells how long its client waits.
func (h *handler) admit(ctx context.Context, body io.Reader) (*request, error) {
	// Until the body is read, only the least deadline is known.
	ctx, stop := context.WithTimeout(ctx, slackSeconds*time.Second)
	defer stop()
	room := int64(front.MaxBodyBytes)
	_, unchecked := persist(ctx, h, h.api.GetCaller, &sandqv1.GetCallerRequest{KeyOnly: true})
	if errors.Is(unchecked, errUnanswered) {
		room = maxUncheckedBytes
	} else if unchecked != nil {
		return nil, unchecked
	}
	data, err := io.ReadAll(io.LimitReader(body, room+1))
	switch {
	case err != nil:
		return nil, status.Errorf(codes.InvalidArgument, "reading the body, which may have up to %d MiB: %v", front.MaxBodyBytes>>20, err)
	case int64(len(data)) > room:
		_, _ = io.Copy(io.Discard, body) // A client that is still sending would see a broken connection, and no 504.
		return nil, unchecked
	}
	asked, err := parseRequest(data)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return asked, nil
}

// authorization takes the key from a URL's user-info too, for a client that can set no header.
func authorization(r *http.Request) string {
	if user, password, basic := r.BasicAuth(); basic {
		return "Bearer " + cmp.Or(password, user)
	}
	return r.Header.Get("Authorization")
}

// run gives an execution that says something of the program, or else an error.
func (h *handler) run(ctx context.Context, job *sandqv1.Job) (*sandqv1.Execution, error) {
	job.RequestId = rand.Text()
	execution, err := persist(ctx, h, h.api.RunExecution, job)
	if errors.Is(err, errUnanswered) {
		h.abandon(ctx, job)
		return nil, fmt.Errorf("%w, so the job is cancelled; send it again. It may have waited for a worker, or for an approver", err)
	}
	if state := execution.GetState(); state == sandqv1.State_LOST || state == sandqv1.State_CANCELLED {
		return nil, fmt.Errorf("execution %s is %s, which is no fault of the program's; send it again", execution.GetId(), state)
	}
	return execution, err
}

func answer(w http.ResponseWriter, httpStatus int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatus)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone, and there is nobody else to tell.
}
