//go:build linux

package gateway

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func held(job *sandqv1.Job) *sandqv1.Job {
	job.RequireApproval = true
	return job
}

func (n *node) approve(ctx context.Context, id, reason string) (*sandqv1.Execution, error) {
	return n.api.ApproveExecution(ctx, &sandqv1.DecideExecutionRequest{Id: id, Reason: reason})
}

func (n *node) deny(ctx context.Context, id, reason string) (*sandqv1.Execution, error) {
	return n.api.DenyExecution(ctx, &sandqv1.DecideExecutionRequest{Id: id, Reason: reason})
}

func (r *rig) inState(state sandqv1.State) (ids []string) {
	for _, e := range must(r.api.ListExecutions(r.admin, &sandqv1.ListExecutionsRequest{States: []sandqv1.State{state}}))(r.t).Executions {
		ids = append(ids, e.Id)
	}
	return ids
}

// changes lists the types of an execution's entries, oldest first and without the reads.
func (r *rig) changes(id string) (types string) {
	require.NoError(r.t, r.sql.QueryRow(r.t.Context(), `
		SELECT string_agg(substr(type, length('execution.') + 1), ' ' ORDER BY index) FROM audit_entries
		WHERE execution_id = $1 AND type <> 'execution.read'`, id).Scan(&types))
	return types
}

// ranThere is an outcome on the runtime that rig.assign gives.
func ranThere() *fleetv1.Outcome {
	return &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, RuntimeDigest: "sha256:1"}
}

func (r *rig) requireRowsAgreeWithEntries() {
	require.NoError(r.t, r.store.CheckExecutions(r.t.Context(), tenant, func(id uuid.UUID, problem string) { r.t.Errorf("%s %s", id, problem) }))
}

func TestAHeldJobIsOutOfTheSchedulersSightUntilAnotherPrincipalApproves(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ann, bob := r.principal("ann", sandqv1.Role_APPROVER), r.principal("bob", sandqv1.Role_APPROVER)
	r.allow(&sandqv1.Quota{QueuedJobs: 1})
	submitted := must(r.api.SubmitExecution(r.admin, held(python("print(1)"))))(t)
	id := submitted.Id
	require.Equal(t, sandqv1.State_AWAITING_APPROVAL, submitted.State)
	requireExhausted(t, errorOf(r.api.SubmitExecution(r.admin, python("1"))), "queued_jobs", true)

	r.stop()
	r.node = r.startGateway()
	requireSame(t, submitted, r.get(id))
	require.Equal(t, []string{id}, r.inState(sandqv1.State_AWAITING_APPROVAL))
	require.Empty(t, r.inState(sandqv1.State_QUEUED))
	require.Empty(t, must(r.lease.Renew(t.Context(), nil, nil))(t).Fronts)
	waited := later(func() (*sandqv1.Execution, error) {
		return r.api.WaitExecution(r.admin, &sandqv1.WaitExecutionRequest{Id: id})
	})
	r.eventually(func() bool { return len(r.gateway.service.waiters.executions.ids()) == 1 })

	requireStatus(t, errorOf(r.approve(r.admin, id, "")), codes.PermissionDenied, "another principal")
	requireStatus(t, errorOf(r.approve(r.otherTenant(), id, "")), codes.NotFound)
	requireStatus(t, errorOf(r.deny(ann, id, " ")), codes.InvalidArgument, "reason")
	requireStatus(t, errorOf(r.approve(ann, id, "\x00")), codes.InvalidArgument, "reason")
	approved := must(r.approve(ann, id, "harmless"))(t)
	require.Equal(t, sandqv1.State_QUEUED, approved.State)
	require.Equal(t, []any{"ann", true, "harmless"}, []any{approved.Approval.Approver, approved.Approval.Approved, approved.Approval.Reason})
	requireSame(t, approved, must(r.approve(ann, id, "harmless"))(t))
	requireStatus(t, errorOf(r.deny(ann, id, "on second thoughts")), codes.FailedPrecondition, "ann has approved it")
	requireStatus(t, errorOf(r.approve(bob, id, "")), codes.FailedPrecondition, "ann has approved it")
	require.Len(t, must(r.lease.Renew(t.Context(), nil, nil))(t).Fronts, 1)

	require.Equal(t, "print(1)", string(r.assign(id).Code.Inline))
	r.bus.Finished(r.record(id, ranThere()))
	requireSame(t, approved.Approval, must(waited())(t).Approval)
	require.Equal(t, "accepted held approved assigned finished", r.changes(id))
	requireStatus(t, errorOf(r.approve(ann, r.submit(python("1")), "")), codes.FailedPrecondition, "never held")
	r.requireUsage()
	r.requireRowsAgreeWithEntries()
}

func TestEachJobOfAHeldBatchEndsInItsOwnWay(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ann := r.principal("ann", sandqv1.Role_APPROVER)
	batch := r.batch(true, slices.Repeat([]*sandqv1.Job{held(&sandqv1.Job{Language: "python", EndUser: "u"})}, 4)...)
	ids := r.members(batch)
	must(r.approve(ann, ids[0], marker))(t)
	require.Equal(t, 1, r.count("queue WHERE id = $1 AND lane = 1 AND class > 0", ids[0]), "it is a batch's job again")
	r.finish(ids[0], ranThere())
	must(r.deny(ann, ids[1], "it is "+marker))(t)
	r.exec(`UPDATE awaiting SET expire_time = now() WHERE id = $1`, ids[2])
	requireStatus(t, errorOf(r.approve(ann, ids[2], "")), codes.FailedPrecondition)
	must(r.api.WaitExecution(r.admin, &sandqv1.WaitExecutionRequest{Id: ids[2]}))(t)
	must(r.api.CancelBatch(r.admin, &sandqv1.CancelBatchRequest{Id: batch}))(t)

	results := must(r.results(batch, sandqv1.Order_BY_POSITION, 0))(t)
	for i, want := range [][3]string{
		{"SUCCEEDED", "", "approved assigned"},
		{"REJECTED", "ann denied it, and it did not run: it is " + marker, "denied"},
		{"REJECTED", "nobody decided", "approval_expired"},
		{"CANCELLED", "waited for approval", "cancelled"},
	} {
		require.Equal(t, want[0], results[i].State.String())
		require.Contains(t, results[i].Result.Message, want[1])
		require.Equal(t, "accepted held "+want[2]+" finished", r.changes(ids[i]))
	}
	r.requireUsage()
	r.exec(`UPDATE awaiting SET expire_time = now()`)
	r.eventually(func() bool { return r.count("awaiting") == 0 })

	require.Contains(t, r.columnsWithMarker(), "audit_addresses.address")
	r.eraseContent(&sandqv1.EraseContentRequest{EndUser: "u"})
	require.Empty(t, r.columnsWithMarker(), "reasons go with the content")
	erased := r.get(ids[1])
	require.Equal(t, []any{"ann", "", 0}, []any{erased.Approval.Approver, erased.Approval.Reason, len(erased.Findings)})
	requireStatus(t, errorOf(r.api.GetJob(ann, &sandqv1.GetJobRequest{Id: ids[1]})), codes.NotFound, "erased")
	r.requireRowsAgreeWithEntries()
}

func TestRacingApproversCancelsAndExpiryGiveOneDecision(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ann, bob := r.principal("ann", sandqv1.Role_APPROVER), r.principal("bob", sandqv1.Role_APPROVER)
	moves := map[string]func(id string) (*sandqv1.Execution, error){
		"ann approves": func(id string) (*sandqv1.Execution, error) { return r.approve(ann, id, "") },
		"bob approves": func(id string) (*sandqv1.Execution, error) { return r.approve(bob, id, "") },
		"bob denies":   func(id string) (*sandqv1.Execution, error) { return r.deny(bob, id, "no") },
		"cancel": func(id string) (*sandqv1.Execution, error) {
			return r.api.CancelExecution(r.admin, &sandqv1.CancelExecutionRequest{Id: id})
		},
		"expire": func(id string) (*sandqv1.Execution, error) { //nolint:unparam // It is one of the moves.
			if _, err := r.sql.Exec(t.Context(), `UPDATE awaiting SET expire_time = now() WHERE id = $1`, id); err != nil {
				return nil, err
			}
			_, _, err := r.store.ExpireApprovals(t.Context())
			return nil, err
		},
	}
	rapid.Check(t, func(rt *rapid.T) {
		id := r.submit(held(python("1")))
		var racers []func() (*sandqv1.Execution, error)
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(moves))), 2, 4).Draw(rt, "moves") {
			racers = append(racers, later(func() (*sandqv1.Execution, error) { return moves[name](id) }))
		}
		for _, racer := range racers {
			_, err := racer()
			require.Contains(rt, []codes.Code{codes.OK, codes.FailedPrecondition}, status.Code(err), "%v", err)
		}
		must(moves["cancel"](id))(rt)
		require.Regexp(rt, `^accepted held (approved cancelled|denied|cancelled|approval_expired) finished$`, r.changes(id))
	})
	require.Zero(t, r.requireUsage().QueuedJobs)
}

func TestWhoeverControlsTheDatabaseCannotChangeWhatIsShownOrRun(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ann := r.principal("ann", sandqv1.Role_APPROVER)
	edit := func(id, from, to string) {
		r.exec(`UPDATE executions SET spec = overlay(spec PLACING $3::bytea FROM position($2::bytea IN spec)) WHERE id = $1`, id, []byte(from), []byte(to))
	}
	smuggled := r.submit(held(python("print(1)")))
	r.exec(`UPDATE queue SET lane = 0 WHERE id = $1`, smuggled)
	require.Zero(t, proto.Size(r.assign(smuggled)), "a job that was not approved was sent to a worker")

	id := r.submit(held(python("print(1)")))
	edit(id, "print(1)", "print(2)")
	requireStatus(t, errorOf(r.api.GetJob(ann, &sandqv1.GetJobRequest{Id: id})), codes.DataLoss)
	requireStatus(t, errorOf(r.approve(ann, id, "")), codes.DataLoss)
	edit(id, "print(2)", "print(1)")
	must(r.approve(ann, id, ""))(t)
	edit(id, "print(1)", "print(2)")
	require.Zero(t, proto.Size(r.assign(id)), "a job that changed after its approval was sent to a worker")

	for member, change := range map[string]string{"policy_version": "policy = 7", "findings": "flagged = false", "session": "session_id = id"} {
		id, problems := r.submit(held(python("1"))), map[string]string{}
		r.exec(`UPDATE executions SET `+change+` WHERE id = $1`, id)
		require.NoError(t, r.store.CheckExecutions(t.Context(), tenant, func(id uuid.UUID, problem string) { problems[id.String()] = problem }))
		require.Contains(t, problems[id], "in its "+member)
	}
}

func TestAHeldJobKeepsTheFilesAndVolumesThatItWasAcceptedWith(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ann, content := r.principal("ann", sandqv1.Role_APPROVER), strings.Repeat("shown\n", 1000)
	r.start(mounting("v")).save(flat{"a": "first"}).end(printed(""))
	upload, job := must(r.upload(r.admin, []byte(content)))(t).Id, held(mounting("v:ro", "w"))
	job.Files = []*sandqv1.InputFile{{Path: "up", FileId: upload}}
	id := r.submit(job)
	requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, mounting("w"))), codes.FailedPrecondition, id)

	r.start(mounting("v")).save(flat{"a": "second"}).end(printed(""))
	must(r.api.DeleteFile(r.admin, &sandqv1.DeleteFileRequest{Id: upload}))(t)
	r.exec(`UPDATE pins SET due_time = now()`)
	require.NoError(t, r.store.ReleaseFolders(t.Context()))
	r.awaitCollected()
	require.Equal(t, content, must(r.api.GetJob(ann, &sandqv1.GetJobRequest{Id: id}))(t).Files[0].Text)
	require.Equal(t, content, string(must(r.download(ann, id+".in0"))(t)))
	requireStatus(t, errorOf(r.download(ann, id+".in1")), codes.NotFound)
	requireStatus(t, errorOf(r.download(r.principal("eve", sandqv1.Role_SUBMITTER), id+".in0")), codes.NotFound)

	must(r.approve(ann, id, ""))(t)
	require.Equal(t, flat{"a": "first"}, r.begin(id).restore()[0])
}
