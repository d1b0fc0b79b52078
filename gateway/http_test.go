//go:build linux

package gateway

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// request is what curl -d would send, with the admin's key.
func (r *rig) request(method, path string, body io.Reader) *http.Request {
	request := must(http.NewRequestWithContext(r.t.Context(), method, r.url+path, body))(r.t)
	request.Header.Set("Authorization", "Bearer "+r.secret)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

func (r *rig) do(request *http.Request) (code int, reply string, header http.Header) {
	response, err := http.DefaultClient.Do(request)
	require.NoError(r.t, err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(r.t)), response.Header
}

func (r *rig) curl(method, path, body string) (code int, reply string, header http.Header) {
	return r.do(r.request(method, path, strings.NewReader(body)))
}

func (r *rig) json(method, path, body string) map[string]any {
	code, reply, _ := r.curl(method, path, body)
	require.Equal(r.t, http.StatusOK, code, reply)
	return decode(r.t, reply)
}

func TestJSONHasItsZeroValuesAndTheCallersOwnAddressIsRecorded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	request := r.request("POST", "/v1/executions", strings.NewReader("\uFEFF"+`{"language": "sh", "labels": {"a b": "c"}}`+"\r\n"))
	request.Header.Set("X-Forwarded-For", "192.0.2.1")
	code, reply, _ := r.do(request)
	require.Equal(t, http.StatusOK, code, reply)
	require.Equal(t, 1, r.count("executions WHERE address = '127.0.0.1'"))

	id := decode(t, reply)["id"].(string)
	r.finish(id, printed("1\n"))
	result := r.json("GET", "/v1/executions/"+id+":wait?timeout_seconds=60", "")["result"]
	require.Subset(t, result, map[string]any{"exit_code": 0.0, "signal": 0.0, "stdout": "1\n", "stderr": "", "files": []any{}})
	require.Len(t, r.json("GET", "/v1/executions?labels[a+b]=c&states=SUCCEEDED&states=FAILED", "")["executions"], 1)
	require.Equal(t, "SUCCEEDED", r.json("POST", "/v1/executions/"+id+":cancel", "")["state"])
}

func TestEveryMistakeGetsAReadableAnswerOfOneShape(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const nobody = "0199aaaa-0000-7000-8000-000000000000"
	for _, c := range []struct {
		route, body string
		code        int
		words       string
	}{
		{"POST /v1/executions", `{"language": "sh", "cod": ""}`, 400, `unknown field "cod"; its fields are language, code,`},
		{"POST /v1/executions", `{"limits": {"memory": 1}}`, 400, "limits{wall_seconds"},
		{"POST /v1/executions", `{"code": "\ud83d"}`, 400, "lone surrogate"},
		{"POST /v1/executions", `{"limits": {"memory_mb": "Lots"}}`, 400, `field memory_mb: "Lots"`},
		{"POST /v1/executions", `{"args": "x"}`, 400, "args[]"},
		{"POST /v1/executions", `{'language': 'sh'}`, 400, "not JSON"},
		{"POST /v1/executions", `{"language": "sh"`, 400, "not whole JSON"},
		{"POST /v1/executions", `{"language": "sh"} {}`, 400, "after request body"},
		{"POST /v1/executions", "{\"code\": \"\xff\"}", 400, "UTF-8"},
		{"POST /v1/executions", `{"` + strings.Repeat("é", 1<<16) + `": 1}`, 400, "unknown field"},
		{"POST /v1/executions", "", 400, "language: is missing"},
		{"POST /v1/executions?language=sh", `{"language": "sh"}`, 400, "takes none"},
		{"GET /v1/executions?state=FAILED", "", 400, "takes page_size, page_token, states"},
		{"GET /v1/executions?states=BROKEN", "", 400, "states"},
		{"GET /v1/executions?label[a]=b", "", 400, "labels[NAME]"},
		{"GET /v1/executions?end_user=%ff", "", 400, "UTF-8"},
		{"GET /v1/executions?page_size=%ff", "", 400, "page_size"},
		{"GET /v1/executions/%ff%00", "", 404, "not found"},
		{"GET /v1/caller?x=1", "", 400, "unknown query parameter"},
		{"GET /v1/executions/" + nobody, "", 404, "not found"},
		{"GET /v1/batches/" + nobody + "/results", "", 404, "not found"},
		{"GET /v1/files/" + nobody, "", 404, "not found"},
		{"POST /v1/batches:addJobs", `{"batch_id": "` + nobody + `"} {} {}`, 404, "not found"},
		{"POST /v1/run", "", 404, "/openapi.json"},
		{"DELETE /v1/executions", "", 405, "/openapi.json"},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		code, reply, _ := r.curl(method, path, c.body)
		require.Equal(t, c.code, code, "%s: %s", c.route, reply)
		require.Contains(t, decode(t, reply)["message"], c.words, c.route)
		require.Less(t, len(reply), 1500, c.route)
	}
	require.Zero(t, r.count("queue"))
}

// unread fails the test if the server asks for the body.
type unread struct{ t *testing.T }

func (u unread) Read([]byte) (int, error) {
	u.t.Error("the server asked for a body that it should have refused unseen")
	return 0, io.ErrClosedPipe
}

func TestABodyIsNotAskedForWithoutAKeyOrPastItsLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, c := range []struct {
		path, key string
		length    int64
		words     string
	}{
		{"/v1/executions", "", 10, "Authorization: Bearer"},
		{"/v1/executions", r.secret, 4*sandqv1.MaxJobBytes + 1, "32 MiB"},
		{"/v1/files", r.secret, sandqv1.MaxFileBytes + 1, "1024 MiB"},
	} {
		request := r.request("POST", c.path, unread{t})
		request.ContentLength = c.length
		request.Header.Set("Authorization", "Bearer "+c.key)
		request.Header.Set("Expect", "100-continue")
		response, err := (&http.Transport{ExpectContinueTimeout: patience}).RoundTrip(request)
		require.NoError(t, err)
		require.Contains(t, string(must(io.ReadAll(response.Body))(t)), c.words)
		require.NoError(t, response.Body.Close())
	}
}

func TestBatchesStreamBothWaysOverHTTP(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id := r.json("POST", "/v1/batches", "")["id"].(string)
	added := r.json("POST", "/v1/batches:addJobs", `{"batch_id": "`+id+`", "jobs": [{"language": "sh"}]}
		{"batch_id": "`+id+`", "offset": 1, "jobs": [{"language": "cobol"}], "close": true}`)
	require.Subset(t, added, map[string]any{"size": 2.0, "finished": 1.0, "closed": true})

	// The reply starts while a job is still queued, or this would never return.
	response, err := http.DefaultClient.Do(r.request("GET", "/v1/batches/"+id+"/results?order=BY_COMPLETION", nil))
	require.NoError(t, err)
	defer response.Body.Close()
	r.finish(r.awaitQueued(), printed("hi"))
	lines := strings.Split(strings.TrimSpace(string(must(io.ReadAll(response.Body))(t))), "\n")
	require.Len(t, lines, 2)
	for i, state := range []string{"REJECTED", "SUCCEEDED"} {
		require.Subset(t, decode(t, lines[i])["result"].(map[string]any)["executions"].([]any)[0], map[string]any{"state": state})
	}
}

func TestAFileIsServedAsItCameAndNeverAsAPage(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for _, content := range []string{"", "\uFEFF<html><script>" + string(noise(3<<20))} {
		code, reply, header := r.curl("GET", "/v1/files/"+r.json("POST", "/v1/files", content)["id"].(string), "")
		require.Equal(t, http.StatusOK, code)
		require.True(t, reply == content)
		require.Equal(t, []string{"application/octet-stream", "attachment", "nosniff"},
			[]string{header.Get("Content-Type"), header.Get("Content-Disposition"), header.Get("X-Content-Type-Options")})
	}
}

func TestAnUploadThatBreaksOffMakesNoFile(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	body, sender := io.Pipe()
	uploading := later(func() (struct{}, error) {
		response, err := http.DefaultClient.Do(r.request("POST", "/v1/files", body))
		if err == nil {
			err = response.Body.Close()
		}
		return struct{}{}, err
	})
	must(io.Copy(sender, bytes.NewReader(noise(3<<19))))(t)
	r.eventually(func() bool { return r.count("chunks") == 1 })
	sender.CloseWithError(io.ErrClosedPipe)
	require.Error(t, errorOf(uploading()))
	r.stop()
	require.Zero(t, r.count("blobs")+r.count("uploads"))
}

func TestTheOpenAPIDocumentDescribesTheRoutesThatExist(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, text, _ := r.curl("GET", "/openapi.json", "")
	document := decode(t, text)
	definitions := document["definitions"].(map[string]any)
	for _, reference := range regexp.MustCompile(`#/definitions/(\w+)`).FindAllStringSubmatch(text, -1) {
		require.Contains(t, definitions, reference[1])
	}
	for name, reply := range map[string]map[string]any{
		"File":      r.json("POST", "/v1/files", "a"),
		"Execution": r.json("POST", "/v1/executions", `{"language": "sh"}`),
	} {
		for field := range reply {
			require.Contains(t, definitions[name].(map[string]any)["properties"], field)
		}
	}

	operations := 0
	for path, verbs := range document["paths"].(map[string]any) {
		for verb := range verbs.(map[string]any) {
			operations++
			request := r.request(strings.ToUpper(verb), strings.NewReplacer("{", "", "}", "").Replace(path), nil)
			_, reply, _ := r.do(request)
			require.NotContains(t, reply, "no route", path)
			request.Header.Del("Authorization")
			code, _, _ := r.do(request)
			require.Equal(t, path != "/healthz", code == http.StatusUnauthorized, path)
		}
	}
	require.Equal(t, 1+len(sandqv1.SandqService_ServiceDesc.Methods)+len(sandqv1.SandqService_ServiceDesc.Streams), operations)

	keyless := r.request("GET", "/openapi.json", nil)
	keyless.Header.Del("Authorization")
	code, _, header := r.do(keyless)
	require.Equal(t, []any{http.StatusUnauthorized, "Bearer"}, []any{code, header.Get("WWW-Authenticate")})
}
