//go:build linux

package gateway

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// counted sums a log's summaries of one type, by principal, method and reason.
func (r *rig) counted(log, entryType string) map[string]int {
	var sums map[string]int
	require.NoError(r.t, r.sql.QueryRow(r.t.Context(), `
		SELECT coalesce(json_object_agg(kind, n), '{}') FROM (
			SELECT concat_ws(' ', e #>> '{by,principal}', e ->> 'method', e ->> 'reason') AS kind, sum((e ->> 'count')::integer) AS n
			FROM audit_entries, CAST(body AS json) e WHERE tenant = $1 AND type = $2 GROUP BY kind
		) sums`, log, entryType).Scan(&sums))
	return sums
}

func TestARefusedJobIsOnRecordWithItsCodeAndNeverRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	auditor := r.principal("ann", sandqv1.Role_AUDITOR)
	requireStatus(t, errorOf(r.api.RunExecution(auditor, python("no role"))), codes.PermissionDenied)
	requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, &sandqv1.Job{Language: "cobol", Code: "in\x00valid", EndUser: "\x00"})), codes.InvalidArgument)
	greedy := &sandqv1.Job{Language: "bash", Code: "greedy", Limits: &sandqv1.Limits{Cpus: 65}, EndUser: "eve"}
	requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, greedy)), codes.ResourceExhausted)
	r.batch(true, &sandqv1.Job{Code: "in a batch"})
	r.allow(&sandqv1.Quota{StoredBytes: 1})
	waiting := &sandqv1.Job{Language: "bash", Code: "no room", RequestId: "again"}
	for range 3 {
		requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, waiting)), codes.ResourceExhausted)
	}
	require.Zero(t, r.count("queue"))
	r.requireUsage()

	var got []string
	for _, line := range r.exported(&sandqv1.AuditFilter{Types: []string{"execution.refused"}}) {
		content := line["content"].(map[string]any)
		got = append(got, fmt.Sprintln(line["by"].(map[string]any)["principal"], content["address"], content["code"]))
	}
	require.Equal(t, []string{
		"ann 127.0.0.1 no role\n", "admin 127.0.0.1 in\x00valid\n", "admin 127.0.0.1 greedy\n", "admin 127.0.0.1 in a batch\n", "admin 127.0.0.1 no room\n",
	}, got)
	require.Len(t, r.exported(&sandqv1.AuditFilter{CodeContains: "greedy"}), 2)
	require.EqualValues(t, 1, must(r.api.EraseContent(r.admin, &sandqv1.EraseContentRequest{EndUser: "eve"}))(t).Erased)

	r.allow(&sandqv1.Quota{StoredBytes: 1 << 30})
	require.Equal(t, sandqv1.State_QUEUED, r.get(r.submit(waiting)).State, "a refusal does not take the request id")
	r.stop()
	require.Equal(t, map[string]int{"admin SubmitExecution stored_bytes": 2}, r.counted(tenant, "call.refused"))
	r.checkLog()
}

func TestRefusedJobsPastTheBudgetAreOnlyCounted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, err := r.api.SubmitExecution(r.admin, &sandqv1.Job{Code: strings.Repeat("x", maxRefusedCodeBytes+1)})
	requireStatus(t, err, codes.InvalidArgument)
	require.Contains(t, must(r.api.ListExecutions(r.admin, &sandqv1.ListExecutionsRequest{}))(t).Executions[0].Result.Message, "524289 bytes with the SHA-256")
	for range 10 {
		requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, &sandqv1.Job{Code: strings.Repeat("x", maxRefusedCodeBytes)})), codes.InvalidArgument)
	}
	require.Less(t, r.requireUsage().StoredBytes, int64(refusalBurstBytes))
	requireStatus(t, errorOf(r.api.SubmitExecution(r.otherTenant(), &sandqv1.Job{Code: strings.Repeat("x", maxRefusedCodeBytes)})), codes.InvalidArgument)
	bob := r.principal("bob", sandqv1.Role_SUBMITTER)
	requireStatus(t, errorOf(r.api.SubmitExecution(bob, &sandqv1.Job{Code: strings.Repeat("x", maxRefusedCodeBytes)})), codes.InvalidArgument)
	r.stop()
	require.Equal(t, [2]int{1 + 3 + 1, 1}, [2]int{r.count("executions WHERE tenant = $1", tenant), r.count("executions WHERE tenant = 'other'")})
	require.Equal(t, map[string]int{"admin SubmitExecution invalid": 7}, r.counted(tenant, "call.refused"))
}

func TestWaitingOutAFullQueueLeavesNoRejectedExecution(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.allow(&sandqv1.Quota{QueuedJobs: 1})
	r.submit(python("first"))
	for range 3 {
		requireStatus(t, errorOf(r.api.SubmitExecution(r.admin, python("second"))), codes.ResourceExhausted)
	}
	r.stop()
	require.Equal(t, 1, r.count("executions"))
	require.Equal(t, map[string]int{"admin SubmitExecution queued_jobs": 3}, r.counted(tenant, "call.refused"))
}

func TestOneKeyCannotMakeSummariesNameless(t *testing.T) {
	t.Parallel()
	r := newRebuffs(nil)
	for method := range rules {
		r.count(store.Actor{Tenant: tenant, Principal: "eve"}, store.Rebuff{Method: method, Reason: lacksRole})
	}
	r.count(store.Actor{Tenant: tenant, Principal: "bob"}, store.Rebuff{Unauthenticated: true, Reason: "revoked_key"})
	counts := map[string]int{}
	for _, sum := range r.take(time.Now(), true)[tenant] {
		counts[sum.Principal] += int(sum.Count)
	}
	require.Equal(t, map[string]int{"eve": len(rules), "bob": 1}, counts)
}

func TestBadKeysAndMissingRolesAreCountedInTheRightLog(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	other := r.otherTenant()
	must(r.api.CreatePrincipal(other, &sandqv1.CreatePrincipalRequest{Name: "bob", Roles: roles{sandqv1.Role_SUBMITTER}}))(t)
	revoked, expired := must(r.api.CreateKey(other, &sandqv1.CreateKeyRequest{Principal: "bob"}))(t), must(r.api.CreateKey(other, &sandqv1.CreateKeyRequest{Principal: "bob"}))(t)
	require.Equal(t, codes.PermissionDenied, r.knock(r.as(revoked.Secret), sandqv1.SandqService_ExportAuditEntries_FullMethodName))
	require.Equal(t, codes.PermissionDenied, r.knock(other, sandqv1.SandqService_ListTenants_FullMethodName))
	r.exec("UPDATE api_keys SET expire_time = now() WHERE id = $1", expired.Id)
	must(r.api.RevokeKey(other, &sandqv1.RevokeKeyRequest{Id: revoked.Id}))(t)

	// What cannot be written now is written later.
	r.exec("ALTER TABLE audit_entries ADD CONSTRAINT broken CHECK (type <> 'auth.failed')")
	for i := range 20 {
		for _, secret := range []string{revoked.Secret, expired.Secret, fmt.Sprint(store.SecretPrefix, "guess", i), "guess"} {
			require.Equal(t, codes.Unauthenticated, r.knock(r.as(secret), sandqv1.SandqService_GetCaller_FullMethodName))
		}
	}
	require.Equal(t, codes.Unauthenticated, r.knock(t.Context(), fleetv1.BlobService_ReadBlob_FullMethodName))
	r.eventually(func() bool { return r.gateway.guard.rebuffs.writeDue(t.Context()) != nil })
	r.exec("ALTER TABLE audit_entries DROP CONSTRAINT broken")
	r.eventually(func() bool { return len(r.counted(tenant, "auth.failed")) == 3 })
	require.Equal(t, "127.0.0.1", r.exported(&sandqv1.AuditFilter{Types: []string{"auth.failed"}})[0]["content"].(map[string]any)["addresses"])

	r.stop()
	require.Equal(t, map[string]int{"unknown_key": 20, "no_key": 20, "bad_token": 1}, r.counted(tenant, "auth.failed"))
	require.Equal(t, map[string]int{"bob revoked_key": 20, "bob expired_key": 20}, r.counted("other", "auth.failed"))
	require.Equal(t, map[string]int{"bob ExportAuditEntries role": 1, "admin ListTenants role": 1}, r.counted("other", "call.refused"))
	require.Zero(t, r.count("audit_entries WHERE body LIKE '%guess%' OR body LIKE '%127.0.0.1%'"))
}

func TestNoFloodOutgrowsItsSummariesOrGoesUncounted(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		r, start := newRebuffs(nil), time.Now()
		var elapsed time.Duration
		var calls, counted, entries int64
		take := func(all bool) {
			for _, sum := range r.take(start.Add(elapsed), all)[tenant] {
				counted, entries = counted+sum.Count, entries+1
				require.LessOrEqual(t, len(sum.Addresses), maxRebuffAddresses)
			}
		}
		for range rapid.IntRange(1, 8).Draw(t, "rounds") {
			keys := rapid.IntRange(1, 100).Draw(t, "keys")
			for i := range rapid.IntRange(1, 100).Draw(t, "calls") {
				calls++
				r.count(store.Actor{Tenant: tenant, Principal: fmt.Sprint(i % keys), Address: fmt.Sprint(calls)}, store.Rebuff{Reason: lacksRole})
			}
			require.LessOrEqual(t, len(r.logs[tenant].sums), 2*maxRebuffKinds+1)
			elapsed += time.Duration(rapid.IntRange(0, 90).Draw(t, "seconds")) * time.Second
			take(false)
			require.LessOrEqual(t, entries, summaryBurst+int64(elapsed/summaryInterval))
		}
		take(true)
		require.Equal(t, calls, counted)
	})
}

func TestNothingIsReadIfItsEntryCannotBeWritten(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	batch, auditor := r.batch(true, python("1")), r.principal("ann", sandqv1.Role_AUDITOR)
	id := r.members(batch)[0]
	r.finish(id, &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Stdout: inline("a"), Files: []*fleetv1.File{{Path: "a", Content: inline("a")}}})
	r.exec("ALTER TABLE audit_entries ADD CONSTRAINT broken CHECK (type NOT LIKE '%.read')")
	for i, err := range []error{
		errorOf(r.api.GetExecution(auditor, &sandqv1.GetExecutionRequest{Id: id})),
		errorOf(r.api.ListExecutions(auditor, &sandqv1.ListExecutionsRequest{})),
		errorOf(r.api.ListAuditEntries(r.admin, &sandqv1.ListAuditEntriesRequest{})),
		errorOf(must(r.api.StreamBatchResults(auditor, &sandqv1.StreamBatchResultsRequest{Id: batch}))(t).Recv()),
		errorOf(must(r.api.StreamOutput(auditor, &sandqv1.StreamOutputRequest{Id: id}))(t).Recv()),
		errorOf(must(r.api.DownloadFile(auditor, &sandqv1.DownloadFileRequest{Id: id + ".0"}))(t).Recv()),
		errorOf(must(r.api.ExportAuditEntries(r.admin, &sandqv1.ExportAuditEntriesRequest{}))(t).Recv()),
	} {
		require.Error(t, err, i)
		requireStatus(t, err, codes.Internal)
	}
	require.Equal(t, "a", r.get(id).Result.Stdout, "its owner needs no entry")
}

func TestASearchIsOnRecordBehindACommitment(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.entries(&sandqv1.ListAuditEntriesRequest{Filter: &sandqv1.AuditFilter{EndUser: "secret"}})
	require.Zero(t, r.count("audit_entries WHERE body LIKE '%secret%'"))
	read := r.exported(&sandqv1.AuditFilter{Types: []string{"audit.read"}})[0]
	require.Equal(t, map[string]any{"address": "127.0.0.1", "request": `{"filter":{"end_user":"secret"}}`}, read["content"])

	long := &sandqv1.ListAuditEntriesRequest{Filter: &sandqv1.AuditFilter{Types: slices.Repeat([]string{"audit.read"}, maxRecordedRequestBytes/10)}}
	requireStatus(t, errorOf(r.api.ListAuditEntries(r.admin, long)), codes.InvalidArgument, "filter")
}
