package sandboxfusion

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/gateway/internal/front"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	retryPause    = 250 * time.Millisecond
	cancelTimeout = 30 * time.Second
	// A gateway that is stopping cuts its connections soon after, and the answer matters more than the cancel.
	lastCancelTimeout = time.Second
)

var errUnanswered = errors.New("sandq had no answer in time")

// persist repeats a call while waiting may help, until ctx ends or the gateway stops. The error is
// then errUnanswered if the call may have had its effect.
func persist[Request, Reply any](ctx context.Context, h *handler, call func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request) (Reply, error) {
	for unanswered := false; ; {
		reply, err := call(ctx, request)
		pause := front.RetryDelay(err)
		switch {
		case pause > 0:
		case err != nil && ctx.Err() != nil || status.Code(err) == codes.Unavailable:
			unanswered, pause = true, retryPause
		default:
			return reply, err
		}
		why := errUnanswered
		select {
		case <-time.After(pause):
			continue
		case <-h.stopping:
			why = fmt.Errorf("%w, as this gateway is stopping", why)
		case <-ctx.Done():
		}
		if !unanswered {
			why = errors.New(status.Convert(err).Message())
		}
		return reply, why
	}
}

// abandon cancels a job that nobody waits for, in the background unless the gateway is about to end
// that. Its request id leads to it.
func (h *handler) abandon(ctx context.Context, job *sandqv1.Job) {
	ctx, done := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	go func() {
		defer done()
		if execution, err := persist(ctx, h, h.api.SubmitExecution, job); err == nil {
			_, _ = persist(ctx, h, h.api.CancelExecution, &sandqv1.CancelExecutionRequest{Id: execution.GetId()}) // Else it ends by its own limits.
		}
	}()
	select {
	case <-h.stopping:
		select {
		case <-ctx.Done():
		case <-time.After(lastCancelTimeout):
		}
	default:
	}
}
