//go:build linux

package test

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflection "google.golang.org/grpc/reflection/grpc_reflection_v1"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// json makes a call that must succeed, and decodes its reply without the help of the protos.
func (u user) json(method, path, body string) map[string]any {
	u.t.Helper()
	code, reply := u.http(method, path, body)
	require.Equal(u.t, http.StatusOK, code, reply)
	var decoded map[string]any
	require.NoError(u.t, json.Unmarshal([]byte(reply), &decoded), reply)
	return decoded
}

func TestHTTPSpeaksSnakeCaseWithZeroValuesPresent(t *testing.T) {
	t.Parallel()
	execution := newTenant(t).json(http.MethodPost, "/v1/executions:run", `{
		"language": "python", "code": "print(open('a.csv').read())", "stdin": "", "args": [], "env": {}, "labels": {},
		"files": [{"path": "a.csv", "text": "x"}], "limits": {"wall_seconds": 20.5, "memory_mb": 256}}`)
	require.Equal(t, "SUCCEEDED", execution["state"])
	require.Subset(t, execution["result"], map[string]any{"exit_code": 0.0, "signal": 0.0, "stdout": "x\n", "stderr": ""})
}

func TestTheCLIPrintsTheSameJSONAsHTTP(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	id := u.json(http.MethodPost, "/v1/executions", `{"language": "bash", "code": "printf '\\xff'; echo > f"}`)["id"].(string)
	require.Subset(t, u.json(http.MethodGet, "/v1/executions/"+id+":wait", "")["result"], map[string]any{"stdout": "\ufffd", "stdout_bytes": "/w=="})
	_, reply := u.http(http.MethodGet, "/v1/executions/"+id, "")
	require.JSONEq(t, reply, u.sandq("get", "--json", id))

	pending, err := u.Submit(t.Context(), endless())
	require.NoError(t, err)
	var printed map[string]any
	require.NoError(t, json.Unmarshal([]byte(u.sandq("get", "--json", pending.Id)), &printed))
	require.Len(t, printed, len(u.json(http.MethodGet, "/v1/executions/"+pending.Id, "")), "the same fields are absent")
	u.json(http.MethodPost, "/v1/executions/"+pending.Id+":cancel", "")
}

func TestHTTPRefusesWhatItDoesNotUnderstand(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	code, reply := u.http(http.MethodPost, "/v1/executions:run", `{"language": "python", "code": "1", "timeout": 1}`)
	require.Equal(t, http.StatusBadRequest, code)
	require.Contains(t, reply, "timeout")
	code, _ = u.http(http.MethodPost, "/v1/executions", `{"language": `)
	require.Equal(t, http.StatusBadRequest, code)
	code, _ = u.http(http.MethodGet, "/v1/executions/01900000-0000-7000-8000-000000000000", "")
	require.Equal(t, http.StatusNotFound, code)
	require.Empty(t, u.executions(nil))
}

func TestABatchRunsOverHTTP(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	id := u.json(http.MethodPost, "/v1/batches", "{}")["id"].(string)
	u.json(http.MethodPost, "/v1/batches:addJobs",
		`{"batch_id": "`+id+`", "close": true, "jobs": [{"language": "python", "code": "print(6 * 7)", "labels": {"a": "b"}}]}`)
	code, results := u.http(http.MethodGet, "/v1/batches/"+id+"/results", "")
	require.Equal(t, http.StatusOK, code)
	require.Contains(t, results, `"42\n"`)
	require.Len(t, u.json(http.MethodGet, "/v1/executions?labels[a]=b&states=SUCCEEDED", "")["executions"], 1)
	require.Empty(t, u.json(http.MethodGet, "/v1/executions?labels[a]=c", "")["executions"])
}

func TestAFileIsTheSameOverHTTPAndTheCLI(t *testing.T) {
	t.Parallel()
	u, content := newTenant(t), string(randomBytes(3<<20))
	id := u.json(http.MethodPost, "/v1/files", content)["id"].(string)
	u.sandq("files", "download", id, "copy")
	again := u.sandq("files", "upload", "copy")
	_, reply := u.http(http.MethodGet, "/v1/files/"+again[:len(again)-1], "")
	require.True(t, reply == content)

	require.Equal(t, 1, u.try("", "files", "download", "unknown", "copy").status)
	require.True(t, u.read("copy") == content, "a failed download leaves the old file")
}

func TestTheOpenAPIDocumentIsServed(t *testing.T) {
	t.Parallel()
	require.Contains(t, newUser(t, shared).json(http.MethodGet, "/openapi.json", "")["paths"], "/v1/executions:run")
}

func TestOnlyHealthAnswersWithoutAKey(t *testing.T) {
	t.Parallel()
	stranger := user{shell: newShell(t), access: access{url: shared.url}}
	code, _ := stranger.http(http.MethodGet, "/healthz", "")
	require.Equal(t, http.StatusOK, code)
	for _, path := range []string{"/v1/executions", "/v1/caller", "/v1/files/x", "/v1/batches/x/results", "/openapi.json"} {
		code, _ := stranger.http(http.MethodGet, path, "")
		require.Equal(t, http.StatusUnauthorized, code, path)
	}

	conn, err := grpc.NewClient(shared.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	health, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	require.NoError(t, err)
	require.Equal(t, grpc_health_v1.HealthCheckResponse_SERVING, health.Status)
	_, err = sandqv1.NewSandqServiceClient(conn).RunExecution(t.Context(), python("1"))
	requireCode(t, codes.Unauthenticated, err)

	services := func(header ...string) (*reflection.ServerReflectionResponse, error) {
		stream, err := reflection.NewServerReflectionClient(conn).ServerReflectionInfo(metadata.AppendToOutgoingContext(t.Context(), header...))
		require.NoError(t, err)
		_ = stream.Send(&reflection.ServerReflectionRequest{MessageRequest: &reflection.ServerReflectionRequest_ListServices{}})
		return stream.Recv()
	}
	_, err = services()
	requireCode(t, codes.Unauthenticated, err)
	listed, err := services("authorization", "Bearer "+shared.key)
	require.NoError(t, err)
	require.Contains(t, each(listed.GetListServicesResponse().Service, (*reflection.ServiceResponse).GetName), "sandq.v1.SandqService")
}
