// Package sandboxfusion owns the front end that speaks SandboxFusion's protocol, for RL trainers.
//
// Those clients score any failure but a 504 as a wrong answer. So whatever waiting can mend is
// waited out, and what is left at the client's deadline is cancelled and answered with 504.
package sandboxfusion

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/gateway/internal/front"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	maxWaitSeconds = 1e6
	retryPause     = 250 * time.Millisecond
	cancelTimeout  = 30 * time.Second
)

var shed = promauto.NewCounter(prometheus.CounterOpts{
	Name: "sandq_run_code_shed_total", Help: "Requests to /run_code that got 504, or whose client gave up first.",
})

type handler struct {
	api sandqv1.SandqServiceClient
}

// Mount adds the protocol's routes, which call the service behind conn.
func Mount(mux *http.ServeMux, conn grpc.ClientConnInterface) {
	mux.Handle("POST /run_code", &handler{api: sandqv1.NewSandqServiceClient(conn)})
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
	// No body is read without a key. Until it is, only the least deadline is known.
	admitting, stop := context.WithTimeout(caller, slackSeconds*time.Second)
	defer stop()
	if _, err := persist(admitting, h.api.GetCaller, &sandqv1.GetCallerRequest{KeyOnly: true}); err != nil {
		return nil, err
	}
	asked, err := readRequest(http.MaxBytesReader(w, r.Body, front.MaxBodyBytes))
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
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
	reply := replyTo(asked.Language, execution)
	return reply, h.fetch(ctx, asked, execution.GetResult(), reply.Files)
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
	execution, err := persist(ctx, h.api.RunExecution, job)
	if errors.Is(err, errUnanswered) {
		go h.abandon(context.WithoutCancel(ctx), job)
	}
	if state := execution.GetState(); state == sandqv1.State_LOST || state == sandqv1.State_CANCELLED {
		return nil, fmt.Errorf("execution %s is %s, which is no fault of the program's; send it again", execution.GetId(), state)
	}
	return execution, err
}

// abandon cancels a job that nobody waits for. Its request id leads to it.
func (h *handler) abandon(ctx context.Context, job *sandqv1.Job) {
	ctx, stop := context.WithTimeout(ctx, cancelTimeout)
	defer stop()
	if execution, err := h.api.SubmitExecution(ctx, job); err == nil {
		_, _ = persist(ctx, h.api.CancelExecution, &sandqv1.CancelExecutionRequest{Id: execution.GetId()}) // Else it ends by its own limits.
	}
}

var errUnanswered = errors.New("sandq had no answer in time, so the job is cancelled; send it again, or add workers")

// persist repeats a call while waiting may help. When ctx ends, the error is errUnanswered if the
// call may have had its effect.
func persist[Request, Reply any](ctx context.Context, call func(context.Context, Request, ...grpc.CallOption) (*Reply, error), request Request) (*Reply, error) {
	for unanswered := false; ; {
		reply, err := call(ctx, request)
		pause := retryDelay(err)
		switch {
		case err == nil:
			return reply, nil
		case pause > 0:
		case ctx.Err() != nil || status.Code(err) == codes.Unavailable:
			unanswered, pause = true, retryPause
		default:
			return nil, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			if unanswered {
				return nil, errUnanswered
			}
			return nil, errors.New(status.Convert(err).Message())
		}
	}
}

func retryDelay(err error) time.Duration {
	for _, detail := range status.Convert(err).Details() {
		if retry, ok := detail.(*errdetails.RetryInfo); ok {
			return retry.GetRetryDelay().AsDuration()
		}
	}
	return 0
}

func answer(w http.ResponseWriter, httpStatus int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(httpStatus)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone, and there is nobody else to tell.
}
