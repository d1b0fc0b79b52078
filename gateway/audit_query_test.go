//go:build linux

package gateway

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// acceptedBy lists the executions that a query string finds, newest first.
func (r *rig) acceptedBy(query string) (ids []string) {
	for _, entry := range r.json("GET", "/v1/audit/entries?types=execution.accepted&"+query, "")["entries"].([]any) {
		ids = append(ids, entry.(map[string]any)["execution_id"].(string))
	}
	return ids
}

func (r *rig) storyValues(id string) map[string]*sandqv1.AuditValue {
	values := map[string]*sandqv1.AuditValue{}
	for _, step := range must(r.api.GetAuditStory(r.admin, &sandqv1.GetAuditStoryRequest{Id: id}))(r.t).Steps {
		for _, value := range step.Values {
			values[step.Entry.Type+" "+value.Name] = value
		}
	}
	return values
}

func TestEachFilterWorksInAURLBeforeAndAfterIndexing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	small := r.submit(&sandqv1.Job{Language: "bash", Code: "echo 100%\x00_", EndUser: "é&=", Labels: map[string]string{"a.b": "c d"}})
	// The text lies across two chunks of a blob.
	code := strings.Repeat("#", 1<<20-3) + "needle"
	large := r.submit(python(code))
	r.finish(large, &fleetv1.Outcome{State: sandqv1.State_FAILED})
	ask := func() {
		for query, want := range map[string][]string{
			"language=SH":                                {small},
			"filter.language=sh&principal=admin":         {small},
			"principal=nobody":                           nil,
			"end_user=" + url.QueryEscape("é&="):         {small},
			"labels[a.b]=c+d":                            {small},
			"labels%5Ba.b%5D=c":                          nil,
			"states=FAILED&states=LOST":                  {large},
			"execution_id=" + small:                      {small},
			"code_contains=" + url.QueryEscape("%\x00_"): {small},
			"code_contains=%25":                          {small},
			"code_contains=e_ho":                         nil,
			"code_contains=%23needle":                    {large},
			"code_contains=Needle":                       nil,
			"end_time=2000-01-01T00:00:00Z":              nil,
			fmt.Sprintf("code_sha256=sha256:%x", sha256.Sum256([]byte(code))): {large},
			fmt.Sprintf("code_sha256=%X", sha256.Sum256([]byte(code))):        {large},
		} {
			require.Equal(t, want, r.acceptedBy(query), query)
		}
	}
	ask()
	r.batch(true, many(512)...)
	r.eventually(func() bool { return r.count("audit_blocks") == 1 })
	ask()
	require.NoError(t, r.store.CheckSearch(t.Context(), tenant))

	other := must(r.api.ListAuditEntries(r.otherTenant(), &sandqv1.ListAuditEntriesRequest{Filter: &sandqv1.AuditFilter{ExecutionId: small}}))(t)
	require.Empty(t, other.Entries)
	status, reply, _ := r.curl("GET", "/v1/audit/report?lang=c", "")
	require.Equal(t, 400, status)
	require.Contains(t, reply, " language, ")
}

func TestAFilterThatCannotMatchIsRefusedByItsField(t *testing.T) {
	t.Parallel()
	s, now := newRig(t).gateway.service, timestamppb.Now()
	for field, filter := range map[string]*sandqv1.AuditFilter{
		"end_time":      {StartTime: now, EndTime: now},
		"types":         {Types: []string{"finished"}},
		"principal":     {Principal: "A B"},
		"end_user":      {EndUser: "\x00"},
		"language":      {Language: "cobol"},
		"states":        {States: []sandqv1.State{sandqv1.State_RUNNING}},
		"code_sha256":   {CodeSha256: "abcd"},
		"code_contains": {CodeContains: strings.Repeat("x", 1025)},
	} {
		require.ErrorContains(t, errorOf(s.auditFilter(t.Context(), filter)), field+": ")
	}
}

func TestAStoryHasTheContentUntilItIsErasedAndThenSaysWhy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id := r.submit(&sandqv1.Job{
		Language: "python", Code: "print(1)", Stdin: "x" + strings.Repeat("é", 1<<19), Args: []string{"a b"}, EndUser: "u",
		Files: []*sandqv1.InputFile{{Path: "in.bin", Data: []byte{0xff}}},
	})
	r.finish(id, printed("1\n"))
	values := r.storyValues(id)
	require.Equal(t, "print(1)", values["execution.accepted code"].Content.Text)
	require.Equal(t, []string{"a b"}, values["execution.accepted args"].Items)
	require.Equal(t, []byte{0xff}, values["execution.accepted input_files"].Files[0].Content.Data)
	require.Equal(t, "1\n", values["execution.finished stdout"].Content.Text)
	stdin := values["execution.accepted stdin"].Content
	require.Equal(t, []any{true, 1<<20 - 1, int64(1<<20 + 1)}, []any{stdin.Truncated, len(stdin.Text), stdin.Size})
	requireStatus(t, errorOf(r.api.GetAuditStory(r.otherTenant(), &sandqv1.GetAuditStoryRequest{Id: id})), codes.NotFound)

	r.exec("UPDATE executions SET end_user = 'v'")
	for name, value := range r.storyValues(id) {
		require.Equal(t, name == "execution.accepted end_user", value.Altered, name)
	}

	must(r.api.EraseContent(r.admin, &sandqv1.EraseContentRequest{ExecutionIds: []string{id}, Reason: "asked"}))(t)
	values = r.storyValues(id)
	requireSame(t, &sandqv1.AuditValue{Name: "code", Gone: true}, values["execution.accepted code"])
	require.Equal(t, "asked", values["content.erased reason"].Content.Text)
	require.Equal(t, []string{id}, r.acceptedBy("principal=admin&language=python&states=SUCCEEDED"))

	var types []string
	for request, more := (&sandqv1.GetAuditStoryRequest{Id: id, PageSize: 3}), true; more; more = request.PageToken != "" {
		page := must(r.api.GetAuditStory(r.admin, request))(t)
		for _, step := range page.Steps {
			types = append(types, step.Entry.Type)
		}
		request.PageToken = page.NextPageToken
	}
	require.Equal(t, []string{"execution.accepted", "execution.assigned", "execution.finished", "content.erased"}, types)

	r.submit(python("2"))
	requireSame(t, &sandqv1.AuditReport{Executions: 2, Totals: []*sandqv1.AuditTotal{
		{Principal: "admin", Language: "python", Executions: 1},
		{Principal: "admin", Language: "python", State: sandqv1.State_SUCCEEDED, Executions: 1},
	}}, must(r.api.GetAuditReport(r.admin, &sandqv1.GetAuditReportRequest{}))(t))
}

func TestADatabaseReaderSeesItsTenantsViewsAndNoSecret(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t), t.Context()
	code := strings.Repeat("print(1)\n", 40)
	id := r.submit(python(code))
	r.finish(id, printed(""))
	must(r.api.SubmitExecution(r.otherTenant(), python("theirs")))(t)
	r.exec("CREATE ROLE analyst")
	conn := must(pgx.ConnectConfig(ctx, r.sql.Config().ConnConfig))(t)
	defer conn.Close(ctx)
	must(conn.Exec(ctx, "SET ROLE analyst"))(t)
	column := func(sql string) ([]string, error) {
		rows, _ := conn.Query(ctx, sql)
		return pgx.CollectRows(rows, pgx.RowTo[string])
	}
	const tenants = "SELECT tenant FROM trail.entries UNION SELECT tenant FROM trail.executions"
	require.Empty(t, must(column(tenants))(t))
	r.exec("INSERT INTO audit_readers VALUES ('analyst', $1)", tenant)
	require.Equal(t, []string{tenant}, must(column(tenants))(t))
	require.Equal(t, []string{id, code, fmt.Sprintf("%x", sha256.Sum256([]byte(code)))},
		must(column("SELECT unnest(ARRAY[id::text, convert_from(code, 'UTF8'), code_sha256]) FROM trail.executions"))(t))
	for number, name := range sandqv1.State_name {
		if r.exec("UPDATE results SET state = $1", number); number > 0 {
			require.Equal(t, []string{name}, must(column("SELECT state FROM trail.executions"))(t))
		}
	}
	require.Empty(t, must(column(`
		SELECT relname::text FROM pg_stat_user_tables WHERE has_table_privilege(relid, 'SELECT, INSERT, UPDATE, DELETE')`))(t))
	require.ErrorContains(t, errorOf(conn.Exec(ctx, "DELETE FROM trail.entries")), "permission denied")
}

func TestTheIndexerGivesWayToJobsTheLessTheFurtherItIsBehind(t *testing.T) {
	t.Parallel()
	x, now := &indexer{}, time.Now()
	var backlog store.IndexBacklog
	after := func(entries int64) bool {
		backlog.Entries, now = backlog.Entries+entries, now.Add(time.Second)
		return x.observe(backlog, now)
	}
	require.False(t, after(5_000_000), "what was there before is no load")
	require.True(t, after(1000))
	require.False(t, after(10))
	require.Equal(t, 20*time.Second, rest(time.Second, 0))
	require.Equal(t, time.Second, rest(time.Second, 9_500_000))
}
