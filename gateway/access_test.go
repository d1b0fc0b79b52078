//go:build linux

package gateway

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (r *rig) methods() (names []string) {
	for service, info := range r.gateway.grpcServer(health.NewServer()).GetServiceInfo() {
		for _, method := range info.Methods {
			names = append(names, "/"+service+"/"+method.Name)
		}
	}
	return names
}

// knock calls any method with an empty request.
func (r *rig) knock(ctx context.Context, method string) codes.Code {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream := must(r.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method))(r.t)
	require.NoError(r.t, stream.SendMsg(&emptypb.Empty{}))
	return status.Code(stream.RecvMsg(&emptypb.Empty{}))
}

func TestOnlyHealthAnswersWithoutAKey(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	require.ElementsMatch(t, r.methods(), slices.Collect(maps.Keys(rules)))
	for _, method := range r.methods() {
		want := codes.Unauthenticated
		if strings.HasPrefix(method, "/grpc.health.") {
			want = codes.OK
		}
		require.Equal(t, want, r.knock(t.Context(), method), method)
		require.Equal(t, want, r.knock(r.as(r.secret+"X"), method), method)
	}
	requireStatus(t, errorOf(r.gateway.guard.admit(r.admin, "/sandq.v1.SandqService/New")), codes.PermissionDenied)
}

func TestEachRoleReachesOnlyItsMethods(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const reads = "GetCaller GetAuditKeys ListRuntimes GetExecution WaitExecution ListExecutions StreamOutput GetBatch StreamBatchResults " +
		"DownloadFile DownloadSnapshot GetVolume ListVolumes GetAuditReceipt GetSession ListSessions " +
		"ListBatches GetJob RenderExecution GetPolicy CheckJob ListSecrets "
	const ends, oversees = "CancelExecution CancelBatch DeleteFile DeleteVolume CloseSession ", "GetRetention ListHolds "
	const manages = reads + ends + oversees + "UpdateRetention CreateHold ReleaseHold EraseContent " +
		"CreatePrincipal UpdatePrincipal ListPrincipals CreateKey ListKeys RevokeKey SetPolicy SetSecret DeleteSecret GetActivity "
	allowed := func(ctx context.Context) (names []string) {
		for _, method := range r.methods() {
			if name, ours := strings.CutPrefix(method, "/sandq.v1.SandqService/"); ours && r.knock(ctx, method) != codes.PermissionDenied {
				names = append(names, name)
			}
		}
		return names
	}
	for role, want := range map[sandqv1.Role]string{
		sandqv1.Role_SUBMITTER: reads + ends + "RunExecution SubmitExecution CreateBatch AddBatchJobs UploadFile CreateSession",
		sandqv1.Role_APPROVER:  reads + "ApproveExecution DenyExecution GetActivity",
		sandqv1.Role_AUDITOR:   reads + oversees + "GetActivity ListAuditEntries GetAuditStory GetAuditReport ExportAuditEntries GetAuditSeal ExportAuditBundle CheckAuditLog",
		sandqv1.Role_ADMIN:     manages + "CreateTenant UpdateTenant ListTenants ListWorkers DrainWorker",
	} {
		require.ElementsMatch(t, strings.Fields(want), allowed(r.principal("a-"+strings.ToLower(role.String()), role)), role)
	}
	theirs := allowed(r.otherTenant())
	require.Subset(t, theirs, strings.Fields(manages))
	for method := range strings.FieldsSeq("CreateTenant UpdateTenant ListTenants ListWorkers DrainWorker") {
		require.NotContains(t, theirs, method)
	}
}

func TestWhatBelongsToOthersIsNotFound(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	done, waiting, batch := r.submit(python("1")), r.submit(python("1")), r.batch(false, many(1)...)
	r.finish(done, &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Files: []*fleetv1.File{{Path: "a", Content: inline("a")}}})
	files := []string{must(r.upload(r.admin, []byte("a")))(t).Id, r.get(done).Result.Files[0].FileId}
	other := r.otherTenant()

	for _, ctx := range []context.Context{r.principal("bob", sandqv1.Role_SUBMITTER), other} {
		refusals := []error{
			errorOf(r.api.GetExecution(ctx, &sandqv1.GetExecutionRequest{Id: done})),
			errorOf(r.api.WaitExecution(ctx, &sandqv1.WaitExecutionRequest{Id: waiting})),
			errorOf(r.api.CancelExecution(ctx, &sandqv1.CancelExecutionRequest{Id: waiting})),
			errorOf(r.api.GetBatch(ctx, &sandqv1.GetBatchRequest{Id: batch})),
			errorOf(r.api.CancelBatch(ctx, &sandqv1.CancelBatchRequest{Id: batch})),
			errorOf(r.add(ctx, &sandqv1.AddBatchJobsRequest{BatchId: batch, Offset: 1, Jobs: many(1)})),
			errorOf(drain(r.api.StreamBatchResults(ctx, &sandqv1.StreamBatchResultsRequest{Id: batch}))),
		}
		for _, id := range files {
			job := &sandqv1.Job{Language: "bash", Files: []*sandqv1.InputFile{{Path: "a", FileId: id}}}
			refusals = append(refusals, errorOf(r.download(ctx, id)), errorOf(r.api.SubmitExecution(ctx, job)))
		}
		for _, err := range refusals {
			requireStatus(t, err, codes.NotFound)
		}
		require.Empty(t, must(r.api.ListExecutions(ctx, &sandqv1.ListExecutionsRequest{Principal: "admin", Language: "python"}))(t).Executions)
	}
	require.Equal(t, 2, r.count("queue WHERE NOT cancel"))

	key := r.newKey("carol", sandqv1.Role_AUDITOR, sandqv1.Role_SUBMITTER)
	carol := r.as(key.Secret)
	require.Equal(t, []byte("a"), must(r.download(carol, files[1]))(t), "an auditor reads every result")
	requireStatus(t, errorOf(r.download(carol, files[0])), codes.NotFound)
	requireStatus(t, errorOf(r.api.CancelExecution(carol, &sandqv1.CancelExecutionRequest{Id: waiting})), codes.NotFound)
	requireStatus(t, errorOf(r.api.RevokeKey(other, &sandqv1.RevokeKeyRequest{Id: key.Id})), codes.NotFound)
	requireStatus(t, errorOf(r.api.CreateKey(other, &sandqv1.CreateKeyRequest{Principal: "carol"})), codes.NotFound)
	require.Len(t, must(r.api.ListKeys(other, &sandqv1.ListKeysRequest{}))(t).Keys, 1)
}

func TestARevokedKeyStopsEverywhereAndInOpenStreams(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	second, key := r.startGateway(), r.newKey("bob", sandqv1.Role_SUBMITTER)
	bob := r.as(key.Secret)
	batch := must(second.api.CreateBatch(bob, &sandqv1.CreateBatchRequest{}))(t).Id
	stream := must(r.api.AddBatchJobs(bob))(t)
	require.NoError(t, stream.Send(&sandqv1.AddBatchJobsRequest{BatchId: batch, Jobs: many(1)}))
	r.awaitQueued()

	require.NotNil(t, must(r.api.RevokeKey(r.admin, &sandqv1.RevokeKeyRequest{Id: key.Id}))(t).RevokeTime)
	require.NoError(t, stream.Send(&sandqv1.AddBatchJobsRequest{BatchId: batch, Offset: 1, Jobs: many(1)}))
	requireStatus(t, errorOf(stream.CloseAndRecv()), codes.Unauthenticated)
	require.Equal(t, 1, r.count("executions"))
	r.eventually(func() bool {
		return status.Code(errorOf(second.api.GetCaller(bob, &sandqv1.GetCallerRequest{}))) == codes.Unauthenticated
	})
}

func TestAKeyExpiresAndIsNeverStoredOrListed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	request := &sandqv1.CreateKeyRequest{Principal: "admin", ExpireTime: timestamppb.New(time.Now().Add(time.Hour))}
	key := must(r.api.CreateKey(r.admin, request))(t)
	require.Zero(t, r.count("api_keys k WHERE strpos(k::text, $1) > 0 OR secret_hash = convert_to($1, 'UTF8')", key.Secret))
	require.Empty(t, must(r.api.ListKeys(r.as(key.Secret), &sandqv1.ListKeysRequest{}))(t).Keys[1].Secret)

	r.exec("UPDATE api_keys SET expire_time = now() WHERE id = $1", key.Id)
	r.gateway.service.identities.forget()
	requireStatus(t, errorOf(r.api.GetCaller(r.as(key.Secret), &sandqv1.GetCallerRequest{})), codes.Unauthenticated, "expired")
	request.ExpireTime = timestamppb.New(time.Now().Add(-time.Second))
	requireStatus(t, errorOf(r.api.CreateKey(r.admin, request)), codes.InvalidArgument, "expire_time")
}

func TestAdminsCannotLockTheirTenantOut(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first := must(r.api.ListKeys(r.admin, &sandqv1.ListKeysRequest{}))(t).Keys[0]
	must(r.api.CreateKey(r.admin, &sandqv1.CreateKeyRequest{Principal: "admin", ExpireTime: timestamppb.New(time.Now().Add(time.Hour))}))(t)
	requireStatus(t, errorOf(r.api.RevokeKey(r.admin, &sandqv1.RevokeKeyRequest{Id: first.Id})), codes.FailedPrecondition, "admin")
	requireStatus(t, errorOf(r.api.UpdatePrincipal(r.admin, &sandqv1.UpdatePrincipalRequest{Name: "admin"})), codes.FailedPrecondition)

	// Each of two admins gives up its own key, and neither can commit before both have begun.
	second := r.newKey("bob", sandqv1.Role_ADMIN)
	first.Secret = r.secret
	holder := must(r.sql.Begin(t.Context()))(t)
	must(holder.Exec(t.Context(), "SELECT FROM audit_logs FOR UPDATE"))(t)
	var calls []func() (*sandqv1.Key, error)
	for _, key := range []*sandqv1.Key{first, second} {
		ctx := r.as(key.Secret)
		calls = append(calls, later(func() (*sandqv1.Key, error) { return r.api.RevokeKey(ctx, &sandqv1.RevokeKeyRequest{Id: key.Id}) }))
	}
	r.eventually(func() bool {
		return r.count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") == 2
	})
	require.NoError(t, holder.Rollback(t.Context()))
	require.ElementsMatch(t, []codes.Code{codes.OK, codes.FailedPrecondition},
		[]codes.Code{status.Code(errorOf(calls[0]())), status.Code(errorOf(calls[1]()))})
}

func TestNamesAreTakenOnceAndACeilingBindsItsTenant(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	request := &sandqv1.CreateTenantRequest{Name: "small", Ceiling: &sandqv1.Limits{MemoryMb: 100}}
	created := must(r.api.CreateTenant(r.admin, request))(t)
	small := r.as(created.AdminKey.Secret)
	requireStatus(t, errorOf(r.api.CreateTenant(r.admin, request)), codes.AlreadyExists, "small")
	requireSame(t, created.Tenant, must(r.api.ListTenants(r.admin, &sandqv1.ListTenantsRequest{}))(t).Tenants[1])
	require.EqualValues(t, 100, must(r.api.SubmitExecution(small, python("1")))(t).Limits.MemoryMb)
	greedy := &sandqv1.Job{Language: "bash", Limits: &sandqv1.Limits{MemoryMb: 101}}
	requireStatus(t, errorOf(r.api.SubmitExecution(small, greedy)), codes.ResourceExhausted, "limits.memory_mb", "100")

	again := &sandqv1.CreatePrincipalRequest{Name: "admin", Roles: roles{sandqv1.Role_AUDITOR}}
	requireStatus(t, errorOf(r.api.CreatePrincipal(small, again)), codes.AlreadyExists)
	require.Len(t, must(r.api.ListPrincipals(small, &sandqv1.ListPrincipalsRequest{}))(t).Principals[0].Roles, 4)
	require.ErrorIs(t, errorOf(Bootstrap(t.Context(), r.store, "usurper")), store.ErrExists)
}
