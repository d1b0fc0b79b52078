//go:build linux

package gateway

import (
	"fmt"
	"log/slog"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sandq-dev/sandq/internal/policy"
)

func TestACallerRepeatsAJobThatCouldNotBeChecked(t *testing.T) {
	t.Parallel()
	err := toStatus(t.Context(), slog.New(slog.DiscardHandler), "RunExecution", fmt.Errorf("%w: killed", policy.ErrUnavailable))
	requireStatus(t, err, codes.Unavailable, "repeat the call")
}
