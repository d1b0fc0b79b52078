package console

import (
	"context"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestASearchThatStoppedEarlyDoesNotSayThatNothingMatches(t *testing.T) {
	t.Parallel()
	c := &console{Config: Config{Reach: func(context.Context, string, string) (bool, bool) { return true, true }}, api: searching{}}
	require.NoError(t, c.parsePages())
	for denial, serve := range map[string]func(*visit) error{"No execution": (*visit).executions, "Nothing is waiting": (*visit).approvals} {
		page := httptest.NewRecorder()
		require.NoError(t, serve(&visit{console: c, w: page, r: httptest.NewRequestWithContext(t.Context(), "GET", "/x?state=FAILED", nil)}))
		require.Contains(t, page.Body.String(), `href="/x?page=on&amp;state=FAILED" data-short>Search on`)
		require.NotContains(t, page.Body.String(), denial)
	}
}

func TestTheEndOfAnIDIsRefusedAndNotSaidToMatchNothing(t *testing.T) {
	t.Parallel()
	batch, execution := &filter{Values: url.Values{"batch": {"ba771b9e"}}}, &filter{Values: url.Values{"execution": {"ba771b9e"}}}
	batch.executions()
	execution.audit()
	require.ErrorContains(t, batch.fault, "not a whole id")
	require.ErrorContains(t, execution.fault, "not a whole id")
}

// searching has found nothing so far.
type searching struct{ sandqv1.SandqServiceClient }

func (searching) ListExecutions(context.Context, *sandqv1.ListExecutionsRequest, ...grpc.CallOption) (*sandqv1.ListExecutionsResponse, error) {
	return &sandqv1.ListExecutionsResponse{NextPageToken: "on"}, nil
}
