//go:build linux

package gateway

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestACallIsCheckedAgainstAllThatEarlierCallsBound(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	second := r.startGateway()
	// A held session answers at once, and needs no worker.
	r.setPolicy("rules: [{check: every_job, action: approve}]")
	session := must(r.api.CreateSession(r.admin, &sandqv1.CreateSessionRequest{}))(t).Id
	r.setPolicy("rules: [{functions: [os.system], action: deny}]")
	second.gateway.service.identities.forget()
	call := func(code string) *sandqv1.Job { return &sandqv1.Job{SessionId: session, Code: code} }

	r.submit(call("import os as o"))
	require.Equal(t, sandqv1.State_REJECTED, must(second.api.SubmitExecution(r.admin, call("o.system('ls')")))(t).State)
	dryRun := &sandqv1.CheckJobRequest{Job: call("o.system('ls')")}
	require.Equal(t, sandqv1.Action_DENY, must(r.api.CheckJob(r.admin, dryRun))(t).Action)
	requireStatus(t, errorOf(r.api.CheckJob(r.principal("eve", sandqv1.Role_SUBMITTER), dryRun)), codes.NotFound)

	// Of an import and its use that are sent at once, the use gets in only if it is to run first.
	for i := range 10 {
		binds := later(func() (*sandqv1.Execution, error) {
			return r.api.SubmitExecution(r.admin, call(fmt.Sprint("import os as o", i)))
		})
		used := must(second.api.SubmitExecution(r.admin, call(fmt.Sprintf("o%d.system('ls')", i))))(t)
		require.Zero(t, r.count("queue WHERE id = $1 AND turn > (SELECT turn FROM queue WHERE id = $2)", used.Id, must(binds())(t).Id))
	}
	for i := range 10 {
		require.Equal(t, sandqv1.State_REJECTED, r.get(r.submit(call(fmt.Sprintf("o%d.system('ls')", i)))).State, "an alias was lost")
	}

	require.Equal(t, 1, r.count("session_aliases"))
	must(r.api.CloseSession(r.admin, &sandqv1.CloseSessionRequest{Id: session}))(t)
	r.eventually(func() bool { return r.count("session_aliases") == 0 })
}
