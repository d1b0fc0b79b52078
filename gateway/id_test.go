//go:build linux

package gateway

import (
	"net/http"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestAnIDThatIsNoUUIDIsLikeAnyUnknownOne(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.batch(true, many(1)...)
	for _, id := range []string{uuid.NewString(), uuid.Nil.String(), "nope"} {
		for _, route := range [][2]string{
			{"GET", "executions/" + id}, {"GET", "executions/" + id + ":wait"}, {"POST", "executions/" + id + ":cancel"},
			{"GET", "batches/" + id}, {"GET", "batches/" + id + "/results"}, {"POST", "batches/" + id + ":cancel"},
			{"GET", "files/" + id}, {"POST", "keys/" + id + ":revoke"},
		} {
			code, reply, _ := r.curl(route[0], "/v1/"+route[1], "")
			require.Equal(t, http.StatusNotFound, code, "%s: %s", route, reply)
		}
		require.Empty(t, r.json("GET", "/v1/executions?batch_id="+id, "")["executions"])
		require.Empty(t, r.json("GET", "/v1/audit/entries?execution_id="+id, "")["entries"])
	}
}

func TestABatchIsListedPageByPageAmongOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	batch := r.batch(true, many(7)...)
	r.batch(true, many(7)...)
	var listed []string
	for request := (&sandqv1.ListExecutionsRequest{BatchId: batch, PageSize: 3}); ; {
		page := must(r.api.ListExecutions(r.admin, request))(t)
		for _, e := range page.Executions {
			listed = append(listed, e.Id)
		}
		if request.PageToken = page.NextPageToken; request.PageToken == "" {
			break
		}
	}
	slices.Reverse(listed)
	require.Equal(t, r.members(batch), listed)
}
