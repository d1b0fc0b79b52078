//go:build linux

package gateway

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func exportedLines(t *testing.T, parts ...*sandqv1.ExportAuditEntriesResponse) (lines []map[string]any) {
	t.Helper()
	for _, part := range parts {
		for line := range strings.Lines(string(part.Data)) {
			lines = append(lines, decode(t, line))
		}
	}
	return lines
}

func (r *rig) exportParts(request *sandqv1.ExportAuditEntriesRequest) ([]*sandqv1.ExportAuditEntriesResponse, error) {
	return drain(r.api.ExportAuditEntries(r.admin, request))
}

func (r *rig) exported(filter *sandqv1.AuditFilter) []map[string]any {
	return exportedLines(r.t, must(r.exportParts(&sandqv1.ExportAuditEntriesRequest{Filter: filter}))(r.t)...)
}

func TestAnExportGoesOnFromAnyOfItsCursorsWithNoGapOrRepeat(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	large := python(strings.Repeat("#", exportMessageBytes/2))
	r.batch(true, large, large, python("1"), large, large, large)
	request := &sandqv1.ExportAuditEntriesRequest{Filter: &sandqv1.AuditFilter{Types: []string{"execution.accepted"}}}
	parts := must(r.exportParts(request))(t)
	require.Len(t, parts, 4)
	require.Len(t, exportedLines(t, parts...), 6)
	for i, part := range parts {
		require.Equal(t, i == len(parts)-1, part.Complete)
		request.Cursor = part.Cursor
		require.Equal(t, exportedLines(t, parts[i+1:]...), exportedLines(t, must(r.exportParts(request))(t)...))
	}
	request.Cursor = "5"
	require.Len(t, exportedLines(t, must(r.exportParts(request))(t)...), 4)
}

func TestACursorOfAnotherHistoryIsRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	cursor := must(drain(r.api.ExportAuditEntries(r.otherTenant(), &sandqv1.ExportAuditEntriesRequest{})))(t)[1].Cursor
	for text, code := range map[string]codes.Code{
		cursor: codes.FailedPrecondition, "1000": codes.FailedPrecondition, "-1": codes.InvalidArgument, "1.x": codes.InvalidArgument, "x": codes.InvalidArgument,
	} {
		requireStatus(t, errorOf(r.exportParts(&sandqv1.ExportAuditEntriesRequest{Cursor: text})), code, "cursor")
	}
	for _, request := range []*sandqv1.ExportAuditEntriesRequest{
		{Format: 9},
		{Follow: true, Format: sandqv1.ExportFormat_CSV},
		{Follow: true, Filter: &sandqv1.AuditFilter{EndTime: timestamppb.Now()}},
		{Follow: true, Filter: &sandqv1.AuditFilter{States: []sandqv1.State{sandqv1.State_FAILED}}},
	} {
		requireStatus(t, errorOf(r.exportParts(request)), codes.InvalidArgument)
	}
}

func TestAFollowerOutlastsItsGatewayAndDoesNotFeedItself(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	request := &sandqv1.ExportAuditEntriesRequest{Follow: true}
	var lines []map[string]any
	for _, n := range []*node{r.startGateway(), r.node} {
		stream := must(n.api.ExportAuditEntries(r.admin, request))(t)
		for range 2 {
			for id := r.submit(python("1")); len(lines) == 0 || lines[len(lines)-1]["execution"] != id; {
				part := must(stream.Recv())(t)
				lines, request.Cursor = append(lines, exportedLines(t, part)...), part.Cursor
				if len(part.Data) == 0 { // Its own entry may have come after the job's.
					id = r.submit(python("1"))
				}
			}
		}
		if n != r.node {
			n.stop()
			requireStatus(t, errorOf(stream.Recv()), codes.Unavailable, "cursor")
		}
	}
	require.Len(t, lines, r.count("audit_entries"))
	for i, line := range lines {
		require.EqualValues(t, i, line["index"])
	}
	require.Equal(t, 2, r.count("audit_entries WHERE type = 'audit.read'"))
}

func TestAnExportSaysWhatIsCutInexactOrGone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id := r.submit(&sandqv1.Job{
		Language: "python", Code: "x" + strings.Repeat("é", 1<<20), StdinBytes: []byte{'a', 0xff}, Args: []string{"-n"},
		Labels: map[string]string{"k": "v"}, Files: []*sandqv1.InputFile{{Path: "f"}},
	})
	filter := &sandqv1.AuditFilter{ExecutionId: id}
	content := r.exported(filter)[0]["content"].(map[string]any)
	require.True(t, content["code"] == "x"+strings.Repeat("é", 1<<19-1), "the cut is between characters")
	require.Subset(t, content, map[string]any{
		"code_size": float64(2<<20 + 1), "stdin": "a\uFFFD", "stdin_bytes": "Yf8=", "args": []any{"-n"}, "labels": map[string]any{"k": "v"},
		"input_files": []any{map[string]any{"path": "f", "sha256": "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", "executable": false}},
	})
	bare := must(r.exportParts(&sandqv1.ExportAuditEntriesRequest{Filter: filter, WithoutContent: true}))(t)[1]
	require.Equal(t, r.entries(&sandqv1.ListAuditEntriesRequest{Filter: filter})[0].Body+"\n", string(bare.Data))

	r.cancel(id)
	must(r.api.EraseContent(r.admin, &sandqv1.EraseContentRequest{ExecutionIds: []string{id}}))(t)
	require.Subset(t, r.exported(filter)[0]["content"], map[string]any{"code": nil, "labels": nil, "address": nil})
}

func TestOverHTTPAnExportIsAFileAndOneCutShortIsBroken(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.submit(python(strings.Repeat("#", exportMessageBytes)))
	r.submit(python("1"))
	code, reply, header := r.curl("GET", "/v1/audit/entries:export?format=csv&types=execution.accepted", "")
	require.Equal(t, []any{http.StatusOK, "text/csv; charset=utf-8", 4}, []any{code, header.Get("Content-Type"), strings.Count(reply, "\r\n")})
	for _, query := range []string{"format=xml", "since=7d", "follow=maybe", "cursor=x", "end_user=%ff"} {
		code, reply, _ = r.curl("GET", "/v1/audit/entries:export?"+query, "")
		require.Equal(t, http.StatusBadRequest, code, reply)
	}

	r.exec("UPDATE audit_entries SET body = 'damaged' WHERE index = 4")
	response, err := http.DefaultClient.Do(r.request("GET", "/v1/audit/entries:export", nil))
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	lines := strings.Split(string(body), "\n")
	require.Len(t, lines, 4)
	require.False(t, json.Valid([]byte(lines[3])))
}
