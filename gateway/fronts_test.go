package gateway

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/devstack/postgres"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const aRun = `{"language": "python", "code": "1"}`

// post gives the status and the body, in one line.
func (r *rig) post(path, body string) func() (string, error) {
	request := r.request("POST", path, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	return later(func() (string, error) {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		return response.Status + " " + string(reply), err
	})
}

func TestAGatewayThatStopsAnswersRunCodeWith504(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	reply := r.post("/run_code", aRun)
	r.awaitQueued()
	r.stop()
	require.Regexp(t, "^504 .*stopping", must(reply())(t))
	r.eventually(func() bool { return r.count("queue") == 0 })
}

func TestARequestRateDoesNotKeepAShedJobFromBeingCancelled(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.allow(&sandqv1.Quota{RequestsPerSecond: 1})
	require.Regexp(t, "^504 ", must(r.post("/run_code?wait_seconds=0.9", aRun)())(t))
	r.eventually(func() bool { return r.count("results") == 1 })
}

func TestRunCodeReadsOnlyASmallBodyWhileNoKeyCanBeChecked(t *testing.T) {
	t.Parallel()
	cluster := must(postgres.Start(t.Context(), t.TempDir()))(t)
	r := newRigOn(t, cluster.URL())
	require.NoError(t, cluster.Stop())
	r.gateway.service.identities.forget()
	small, large := r.post("/run_code", "{}"), r.post("/run_code", strings.Repeat(" ", 16<<20)+"{}")
	require.Regexp(t, "^422 .*code and language", must(small())(t))
	require.Regexp(t, "^504 ", must(large())(t))
}

func TestAModelIsToldOfItsJobWhenWaitingForItFails(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	reply := r.post("/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "run_code", "arguments": `+aRun+`}}`)
	id := r.awaitQueued()
	r.stop()
	require.Contains(t, must(reply())(t), "execution "+id+" goes on, so call get_result")
}
