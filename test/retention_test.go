//go:build linux

package test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestAHeldExecutionIsErasedOnlyOnceReleasedAndTheTrailStillVerifies(t *testing.T) {
	t.Parallel()
	u, job := newTenant(t), python(`print("confidential" * 50000)`)
	job.EndUser = "ann-smith"
	id := u.run(job).Id
	u.sandq("audit", "list", "--end-user", job.EndUser)
	require.Contains(t, u.sandq("audit", "retention", "set", "--content", "90d", "--entries", "7y"), "2562d")
	u.sandq("audit", "holds", "create", "--end-user", job.EndUser, "--reason", "case 1")
	holds, err := u.API().ListHolds(t.Context(), &sandqv1.ListHoldsRequest{})
	require.NoError(t, err)

	erase := []string{"audit", "erase", "--end-user", job.EndUser, "--yes"}
	held := u.try("", erase...)
	require.Equal(t, 3, held.status)
	require.Contains(t, held.stdout, holds.Holds[0].Id)
	u.sandq("audit", "holds", "release", holds.Holds[0].Id)
	require.Contains(t, u.try("", erase[:len(erase)-1]...).stderr, "--yes")

	bundle := func() string {
		u.sandq("audit", "export", "--out", "trail")
		u.sandq("audit", "verify", "trail", "--key", strings.TrimSpace(u.sandq("audit", "public-key")))
		return u.read("trail")
	}
	require.Contains(t, bundle(), job.EndUser)
	require.Contains(t, u.sandq(erase...), "Executions erased: 1")
	require.NotContains(t, bundle(), job.EndUser)
	code, reply := u.http(http.MethodGet, "/v1/executions/"+id, "")
	require.Equal(t, http.StatusOK, code)
	require.Contains(t, reply, "erase_time")
	require.NotContains(t, reply, "confidential")
}
