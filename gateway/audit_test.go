//go:build linux

package gateway

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// checkLog does what a verifier would, without the audit package's help.
func (r *rig) checkLog() {
	t := r.t
	rows, _ := r.sql.Query(t.Context(), "SELECT index, time, type, body, mac FROM audit_entries WHERE tenant = $1 ORDER BY index", tenant)
	type row struct {
		Index      int
		Time       time.Time
		Type, Body string
		MAC        []byte
	}
	entries := must(pgx.CollectRows(rows, pgx.RowToStructByPos[row]))(t)
	for i, stored := range entries {
		mac := hmac.New(sha256.New, r.keys.AuditMAC)
		mac.Write([]byte(stored.Body))
		require.Equal(t, mac.Sum(nil), stored.MAC)
		var said row
		require.NoError(t, json.Unmarshal([]byte(stored.Body), &said))
		require.Equal(t, []any{i, i, stored.Type}, []any{stored.Index, said.Index, said.Type})
		require.True(t, said.Time.Equal(stored.Time))
		require.False(t, said.Time.Before(entries[max(i-1, 0)].Time))
	}
	require.Equal(t, 1, r.count("audit_logs WHERE tenant = $1 AND size = $2", tenant, len(entries)))
}

func (r *rig) entries(request *sandqv1.ListAuditEntriesRequest) []*sandqv1.AuditEntry {
	return must(r.api.ListAuditEntries(r.admin, request))(r.t).Entries
}

func (r *rig) story(id string) (types []string) {
	for _, entry := range r.entries(&sandqv1.ListAuditEntriesRequest{Filter: &sandqv1.AuditFilter{ExecutionId: id}}) {
		types = append(types, entry.Type)
	}
	return types
}

func decode(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &object), text)
	return object
}

// commitment follows docs/audit.md.
func commitment(salt []byte, field, value string) string {
	opening, digest := sha256.Sum256(slices.Concat(salt, []byte(field))), sha256.Sum256([]byte(value))
	sum := sha256.Sum256(slices.Concat(opening[:], digest[:]))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

func TestCommitmentsOpenWithTheStoredSaltAndEntriesDiscloseNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	large := strings.Repeat("secret ", 1<<18)
	id := r.submit(&sandqv1.Job{
		Language: "python", Code: "secret code", Stdin: large, Args: []string{"secret", ""}, Env: map[string]string{"B": "secret", "A": "1"},
		Files:   []*sandqv1.InputFile{{Path: "secret.sh", Text: "secret", Executable: true}},
		Outputs: []string{"secret*"}, Labels: map[string]string{"z": "1", "secret": "2"}, EndUser: "secret user",
	})
	_, spilled, err := r.store.AddUpload(t.Context(), store.Scope{Tenant: tenant}, strings.NewReader(large))
	require.NoError(t, err)
	r.finish(id, &fleetv1.Outcome{
		State: sandqv1.State_FAILED, Stdout: spilled, Stderr: inline("secret error"), Message: "secret reason",
		Files: []*fleetv1.File{{Path: "secret.txt", Content: inline("secret")}},
	})
	var salt []byte
	var address string
	require.NoError(t, r.sql.QueryRow(t.Context(), "SELECT salt, address FROM executions").Scan(&salt, &address))
	require.Equal(t, "127.0.0.1", address)

	entries := r.entries(&sandqv1.ListAuditEntriesRequest{Filter: &sandqv1.AuditFilter{ExecutionId: id}})
	finished, accepted := decode(t, entries[0].Body), decode(t, entries[2].Body)
	file := fmt.Sprintf("64:%x,", sha256.Sum256([]byte("secret")))
	for field, value := range map[string]string{
		"code": "secret code", "stdin": large, "args": "6:secret,0:,", "env": "3:A=1,8:B=secret,", "output_globs": "7:secret*,",
		"input_files": "9:secret.sh," + file + "4:true,", "labels": "6:secret,1:2,1:z,1:1,", "end_user": "secret user",
	} {
		require.Equal(t, commitment(salt, field, value), accepted[field], field)
	}
	require.Equal(t, commitment(salt, "address", address), accepted["by"].(map[string]any)["address"])
	for field, value := range map[string]string{
		"stdout": large, "stderr": "secret error", "message": "secret reason", "output_files": "10:secret.txt," + file + "5:false,",
	} {
		require.Equal(t, commitment(salt, field, value), finished[field], field)
	}
	require.Zero(t, r.count("audit_entries WHERE body LIKE '%secret%' OR body LIKE '%127.0.0.1%'"))
}

func TestAnAdminsChangesAreRecordedWithAnAddressThatOpens(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	key := r.newKey("bob", sandqv1.Role_SUBMITTER)
	must(r.api.UpdatePrincipal(r.admin, &sandqv1.UpdatePrincipalRequest{Name: "bob"}))(t)
	for range 2 {
		must(r.api.RevokeKey(r.admin, &sandqv1.RevokeKeyRequest{Id: key.Id}))(t)
	}
	other := r.otherTenant()

	entries := r.entries(&sandqv1.ListAuditEntriesRequest{})
	require.Len(t, entries, 3+5)
	for i, want := range []string{"tenant.created", "key.revoked", "principal.updated", "key.created", "principal.created"} {
		require.Equal(t, want, entries[i].Type)
		said := decode(t, entries[i].Body)["by"].(map[string]any)["address"].(string)
		var salt []byte
		require.NoError(t, r.sql.QueryRow(t.Context(), "SELECT salt FROM audit_addresses WHERE commitment = $1 AND address = '127.0.0.1'",
			must(base64.RawURLEncoding.DecodeString(said))(t)).Scan(&salt))
		require.Equal(t, commitment(salt, "address", "127.0.0.1"), said)
	}
	theirs := must(r.api.ListAuditEntries(other, &sandqv1.ListAuditEntriesRequest{}))(t).Entries
	require.Len(t, theirs, 3)
	require.Equal(t, tenant, decode(t, theirs[2].Body)["by"].(map[string]any)["tenant"])
	r.checkLog()
}

func TestTimeInALogDoesNotFollowAClockBackwards(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.exec("UPDATE audit_logs SET last_time = '2100-01-01Z'")
	entry := r.entries(&sandqv1.ListAuditEntriesRequest{Filter: &sandqv1.AuditFilter{ExecutionId: r.submit(python("1"))}})[0]
	require.Equal(t, "2100-01-01T00:00:00.000000Z", decode(t, entry.Body)["time"])
}

func TestPagingTheLogSkipsAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.batch(true, many(5)...)
	var indexes []int64
	request := &sandqv1.ListAuditEntriesRequest{PageSize: 2, Filter: &sandqv1.AuditFilter{Types: []string{"execution.accepted", "tenant.created"}}}
	for more := true; more; more = request.PageToken != "" {
		page := must(r.api.ListAuditEntries(r.admin, request))(t)
		for _, entry := range page.Entries {
			indexes = append(indexes, entry.Index)
		}
		request.PageToken = page.NextPageToken
	}
	require.Equal(t, []int64{7, 6, 5, 4, 3, 0}, indexes)
	request.Filter.Types = []string{"accepted"}
	requireStatus(t, errorOf(r.api.ListAuditEntries(r.admin, request)), codes.InvalidArgument, "types", "execution.accepted")
}
