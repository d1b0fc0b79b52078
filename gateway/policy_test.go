//go:build linux

package gateway

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	onlyBash     = "rules: [{allowed_languages: [bash], action: deny, name: only-bash}]"
	noSubprocess = "rules: [{imports: [subprocess], action: deny, name: no-subprocess}, {imports: [socket], action: flag, name: sockets}]"
)

func (r *rig) setPolicy(file string) *sandqv1.Policy {
	return must(r.api.SetPolicy(r.admin, &sandqv1.SetPolicyRequest{Yaml: file}))(r.t)
}

func TestEachPolicyIsAVersionOnRecord(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	get := func(version int32) (*sandqv1.Policy, error) {
		return r.api.GetPolicy(r.admin, &sandqv1.GetPolicyRequest{Version: version})
	}
	requireSame(t, &sandqv1.Policy{}, must(get(0))(t))
	requireStatus(t, errorOf(r.api.SetPolicy(r.admin, &sandqv1.SetPolicyRequest{Yaml: "# mine\nruels: []"})), codes.InvalidArgument, "line 2", "ruels")
	first := r.setPolicy(onlyBash)
	require.Equal(t, []any{int32(1), onlyBash, "admin"}, []any{first.Version, first.Yaml, first.Author})
	requireSame(t, first, r.setPolicy(onlyBash))

	var racers []func() (*sandqv1.Policy, error)
	for _, file := range []string{"# a", "# b", "# c"} {
		racers = append(racers, later(func() (*sandqv1.Policy, error) {
			return r.api.SetPolicy(r.admin, &sandqv1.SetPolicyRequest{Yaml: file})
		}))
	}
	for _, racer := range racers {
		set := must(racer())(t)
		requireSame(t, set, must(get(set.Version))(t))
	}
	require.Equal(t, int32(4), must(get(0))(t).Version)
	require.Len(t, eventsOfType[audit.PolicySet](r), 4)
	requireStatus(t, errorOf(get(5)), codes.NotFound)
	requireStatus(t, errorOf(get(-1)), codes.InvalidArgument)
	require.Zero(t, must(r.api.GetPolicy(r.otherTenant(), &sandqv1.GetPolicyRequest{}))(t).Version)

	r.setPolicy(onlyBash)
	r.exec(`UPDATE policies SET file = ''`)
	requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, python("1"))), codes.DataLoss, "set it again")
	require.Equal(t, int32(6), r.setPolicy("").Version)
	require.Equal(t, int32(6), r.get(r.submit(python("1"))).PolicyVersion)
}

func TestANewPolicyReachesEveryGatewayAndOpenStreams(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	second, batch := r.startGateway(), r.batch(false)
	stream := must(second.api.AddBatchJobs(r.admin))(t)
	require.NoError(t, stream.Send(&sandqv1.AddBatchJobsRequest{BatchId: batch, Jobs: many(1)}))
	r.awaitQueued()

	r.setPolicy(onlyBash)
	denies := func(n *node) bool {
		return must(n.api.CheckJob(r.admin, &sandqv1.CheckJobRequest{Job: python("1")}))(t).Action == sandqv1.Action_DENY
	}
	require.True(t, denies(r.node))
	r.eventually(func() bool { return denies(second) })
	require.NoError(t, stream.Send(&sandqv1.AddBatchJobsRequest{BatchId: batch, Offset: 1, Jobs: []*sandqv1.Job{python("1"), {Language: "none"}}}))
	must(stream.CloseAndRecv())(t)
	for i, want := range []sandqv1.State{sandqv1.State_QUEUED, sandqv1.State_REJECTED, sandqv1.State_REJECTED} {
		got := r.get(r.members(batch)[i])
		require.Equal(t, []any{want, int32(min(i, 1))}, []any{got.State, got.PolicyVersion})
	}
	for _, refused := range eventsOfType[audit.Refused](r) {
		require.Equal(t, int32(1), refused.PolicyVersion)
	}

	tried := must(r.api.CheckJob(r.admin, &sandqv1.CheckJobRequest{Job: python("1"), PolicyYaml: new("")}))(t)
	requireSame(t, &sandqv1.CheckJobResponse{}, tried)
	requireStatus(t, errorOf(r.api.CheckJob(r.admin, &sandqv1.CheckJobRequest{})), codes.InvalidArgument, "language")
	require.Equal(t, 3, r.count("executions"), "a dry run stored something")
}

func TestADeniedJobIsKeptWholeAndTakesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.setPolicy(onlyBash + "\nnetwork: {allow: ['*.example.com']}")
	job := held(mounting("v"))
	job.Code, job.RequestId = strings.Repeat("# "+marker+"\n", 20_000), "once"
	denied := must(r.api.RunExecution(r.admin, job))(t)
	require.Equal(t, sandqv1.State_REJECTED, denied.State)
	require.Contains(t, denied.Result.Message, denied.Findings[0].Text())
	require.Equal(t, "only-bash", denied.Findings[0].Rule)
	require.Equal(t, denied.Result.Message, must(r.api.CheckJob(r.admin, &sandqv1.CheckJobRequest{Job: job}))(t).Message)
	requireSame(t, denied, must(r.api.SubmitExecution(r.admin, job))(t))
	require.Equal(t, "refused finished", r.changes(denied.Id))
	require.Equal(t, job.Code, must(r.api.GetJob(r.admin, &sandqv1.GetJobRequest{Id: denied.Id}))(t).Code)
	require.Zero(t, r.count("volumes")+r.count("queue")+r.count("awaiting"))

	for host, want := range map[string]sandqv1.State{
		"a.example.com": sandqv1.State_QUEUED, "example.com": sandqv1.State_REJECTED, "a.example.com:22": sandqv1.State_REJECTED, "*": sandqv1.State_REJECTED,
	} {
		require.Equal(t, want, r.get(r.submit(&sandqv1.Job{Language: "bash", Hosts: []string{host}})).State, host)
	}
	r.requireUsage()
	r.requireRowsAgreeWithEntries()
	r.eraseContent(&sandqv1.EraseContentRequest{ExecutionIds: []string{denied.Id}})
	require.Empty(t, r.columnsWithMarker())
}

func TestTheRulesReachCodeWhereverAJobCarriesIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.setPolicy(noSubprocess)
	const bad = "\nimport subprocess\n"
	// Past what rides in a Spec, so that it is a blob which is not stored yet.
	large := bad + strings.Repeat("# "+strings.Repeat("-", 998)+"\n", 140)
	writer := r.submit(python("1"))
	r.finish(writer, &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Files: []*fleetv1.File{{Path: "out", Content: inline(bad)}}})
	with := func(file *sandqv1.InputFile) *sandqv1.Job {
		return &sandqv1.Job{Language: "python", Files: []*sandqv1.InputFile{file}}
	}
	for file, job := range map[string]*sandqv1.Job{
		"main.py":   python(bad),
		"test_code": {Language: "python", Code: "a = 1\nb = 2\n", TestCode: bad},
		"checker":   {Language: "c", Grading: &sandqv1.Grading{Cases: []*sandqv1.Case{{}}, Checker: &sandqv1.Checker{Language: "py", Code: bad}}},
		"text.py":   with(&sandqv1.InputFile{Path: "text.py", Text: bad}),
		"large.py":  with(&sandqv1.InputFile{Path: "large.py", Data: []byte(large)}),
		"upload.py": with(&sandqv1.InputFile{Path: "upload.py", FileId: must(r.upload(r.admin, []byte(bad)))(t).Id}),
		"output.py": with(&sandqv1.InputFile{Path: "output.py", FileId: outputFileID(writer, 0)}),
	} {
		got := r.get(r.submit(job))
		require.Equal(t, sandqv1.State_REJECTED, got.State, file)
		require.Contains(t, got.Result.Message, `Rule "no-subprocess", `+file+" line 2: ")
	}

	ran := later(func() (*sandqv1.Execution, error) { return r.api.RunExecution(r.admin, python("import socket")) })
	r.finish(r.awaitQueued(), printed("1"))
	flagged := must(ran())(t)
	require.Equal(t, []any{sandqv1.State_SUCCEEDED, "sockets"}, []any{flagged.State, flagged.Findings[0].Rule})
	requireSame(t, flagged, r.get(flagged.Id))
}
