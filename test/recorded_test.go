//go:build linux

package test

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// readEntries makes a call of any kind, and returns the types of the read entries that it left.
func (u user) readEntries(auditor user, method string, request proto.Message) (types []string) {
	t := u.t
	t.Helper()
	size := func() int64 {
		seal, err := auditor.API().GetAuditSeal(t.Context(), &sandqv1.GetAuditSealRequest{})
		require.NoError(t, err)
		return seal.LogSize
	}
	conn, err := grpc.NewClient(u.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	before := size()
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+u.key)
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/sandq.v1.SandqService/"+method)
	require.NoError(t, err)
	for err = stream.SendMsg(request); err == nil; {
		err = stream.RecvMsg(&emptypb.Empty{})
	}
	require.True(t, errors.Is(err, io.EOF), "%s: %v", method, err)
	after := size()
	page, err := auditor.API().ListAuditEntries(t.Context(), &sandqv1.ListAuditEntriesRequest{})
	require.NoError(t, err)
	for _, entry := range page.Entries {
		if entry.Index >= before && entry.Index < after {
			types = append(types, entry.Type)
		}
	}
	return types
}

// A new method fails this test until it is tried here, or is said to give nothing away.
func TestEveryMethodThatDisclosesIsOnRecord(t *testing.T) {
	t.Parallel()
	admin := newTenant(t)
	// The owner may see all that the admin may, so only ownership tells them apart.
	owner := admin.colleague("owner", sandqv1.Role_SUBMITTER, sandqv1.Role_AUDITOR)
	execution := owner.run(&sandqv1.Job{
		Language: "bash", Code: "echo out; echo a > a; echo c > /checkpoint/c; echo v > /volumes/v/v",
		Checkpoint: &sandqv1.CheckpointOptions{}, Volumes: []*sandqv1.VolumeMount{{Name: "v"}},
	})
	id, inBatch := execution.Id, collect(t, owner.RunBatch(t.Context(), func(yield func(*sandqv1.Job, error) bool) { yield(python("1"), nil) }))[0]
	volume, err := owner.API().GetVolume(t.Context(), &sandqv1.GetVolumeRequest{Name: "v"})
	require.NoError(t, err)

	session, closed := owner.open(&sandqv1.CreateSessionRequest{}), owner.open(&sandqv1.CreateSessionRequest{})
	owner.sandq("sessions", "close", closed)

	const trail, one = "audit.read", "execution.read"
	tried := map[string]struct {
		request proto.Message
		leaves  string
	}{
		"GetExecution":       {&sandqv1.GetExecutionRequest{Id: id}, one},
		"WaitExecution":      {&sandqv1.WaitExecutionRequest{Id: id}, one},
		"CancelExecution":    {&sandqv1.CancelExecutionRequest{Id: id}, one},
		"StreamOutput":       {&sandqv1.StreamOutputRequest{Id: id}, one},
		"DownloadFile":       {&sandqv1.DownloadFileRequest{Id: execution.Result.Files[0].FileId}, one},
		"DownloadSnapshot":   {&sandqv1.DownloadSnapshotRequest{Id: id}, one},
		"GetAuditReceipt":    {&sandqv1.GetAuditReceiptRequest{Id: id}, one},
		"ListExecutions":     {&sandqv1.ListExecutionsRequest{}, "list.read"},
		"StreamBatchResults": {&sandqv1.StreamBatchResultsRequest{Id: inBatch.BatchId}, "batch.read"},
		"GetAuditStory":      {&sandqv1.GetAuditStoryRequest{Id: id}, trail + " " + one},
		"ListAuditEntries":   {&sandqv1.ListAuditEntriesRequest{}, trail},
		"GetAuditReport":     {&sandqv1.GetAuditReportRequest{}, trail},
		"ExportAuditEntries": {&sandqv1.ExportAuditEntriesRequest{}, trail},
		"ExportAuditBundle":  {&sandqv1.ExportAuditBundleRequest{}, trail},
		"CheckAuditLog":      {&sandqv1.CheckAuditLogRequest{}, trail},
		"GetSession":         {&sandqv1.GetSessionRequest{Id: session}, one},
		"CloseSession":       {&sandqv1.CloseSessionRequest{Id: closed}, one},
		"ListSessions":       {&sandqv1.ListSessionsRequest{}, "list.read"},
		"GetJob":             {&sandqv1.GetJobRequest{Id: id}, one},
		"RenderExecution":    {&sandqv1.RenderExecutionRequest{Id: id}, one},
		"GetAuditSeal":       {&sandqv1.GetAuditSealRequest{}, ""},
		"GetAuditKeys":       {&sandqv1.GetAuditKeysRequest{}, ""},
	}
	const (
		ownThingsOnly = "RunExecution SubmitExecution CreateBatch AddBatchJobs UploadFile DeleteFile CreateSession CheckJob "
		triedBelow    = "ApproveExecution DenyExecution "
		noJobsContent = "GetBatch CancelBatch GetVolume ListVolumes DeleteVolume GetRetention UpdateRetention CreateHold ListHolds ReleaseHold " +
			"EraseContent GetCaller CreateTenant UpdateTenant ListTenants CreatePrincipal UpdatePrincipal ListPrincipals CreateKey ListKeys " +
			"RevokeKey ListWorkers DrainWorker ListRuntimes ListBatches GetActivity GetPolicy SetPolicy SetSecret ListSecrets DeleteSecret"
	)
	var methods []string
	for all, i := sandqv1.File_sandq_v1_service_proto.Services().ByName("SandqService").Methods(), 0; i < all.Len(); i++ {
		methods = append(methods, string(all.Get(i).Name()))
	}
	require.ElementsMatch(t, methods, slices.AppendSeq(strings.Fields(ownThingsOnly+triedBelow+noJobsContent), maps.Keys(tried)))

	for method, c := range tried {
		want := strings.Fields(c.leaves)
		require.ElementsMatch(t, want, admin.readEntries(admin, method, c.request), method)
		own := slices.DeleteFunc(want, func(entryType string) bool { return entryType != trail })
		require.ElementsMatch(t, own, owner.readEntries(admin, method, c.request), "%s, by the owner", method)
	}
	bySnapshot := &sandqv1.DownloadSnapshotRequest{Id: volume.Content.Id}
	require.Equal(t, []string{one}, admin.colleague("peer", sandqv1.Role_SUBMITTER).readEntries(admin, "DownloadSnapshot", bySnapshot))
	require.Equal(t, []string{id, session, closed}, slices.Compact(slices.Sorted(slices.Values(admin.audited(one)))))
	for method := range strings.FieldsSeq(triedBelow) {
		held, err := owner.Submit(t.Context(), &sandqv1.Job{Language: "bash", RequireApproval: true})
		require.NoError(t, err)
		require.Contains(t, admin.readEntries(admin, method, &sandqv1.DecideExecutionRequest{Id: held.Id, Reason: "so"}), one, method)
	}
}
