//go:build linux

package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Jobs ask for the test's server by number, so nothing is looked up.
func loopbackServer(t *testing.T) (address string, calls *atomic.Int32) {
	t.Helper()
	calls = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		fmt.Fprintf(w, "got %s, %d bytes", r.Header.Get("Authorization"), len(r.Header.Get("Authorization")))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), calls
}

const fetching = `
import os, sys, urllib.request
request = urllib.request.Request("http://" + sys.argv[1], headers={"Authorization": os.environ["TOKEN"]})
print(urllib.request.urlopen(request).read().decode())
`

// fetch sets a policy and a secret, and runs a job that sends the secret to address.
func (s shell) fetch(address string) exit {
	s.write("policy.yaml", fmt.Sprintf("network: {allow: [%q]}", address))
	s.write("fetch.py", fetching)
	s.sandq("policy", "set", "policy.yaml")
	require.Zero(s.t, s.try("\uFEFFhunter2hunter2\r\n", "secrets", "set", "TOKEN").status)
	return s.try("", "run", "--host", address, "--secret", "TOKEN", "--env", "no_proxy=", "fetch.py", address)
}

func TestLoopbackIsClosedToJobsEvenIfThePolicyAllowsIt(t *testing.T) {
	t.Parallel()
	u := newTenant(t)
	address, calls := loopbackServer(t)
	ended := u.fetch(address)
	require.NotZero(t, ended.status)
	require.Contains(t, ended.stderr, "403: sandq refused a connection to "+address+": its address is private")
	require.Zero(t, calls.Load())
	require.Len(t, u.audited("connection.refused"), 1)

	require.Contains(t, u.sandq("secrets", "list"), "TOKEN")
	for _, args := range [][]string{{"TOKEN", "hunter2hunter2"}, {"TOKEN=hunter2hunter2"}} {
		refused := u.try("", slices.Concat([]string{"secrets", "set"}, args)...)
		require.Contains(t, refused.stderr, "give only the name")
		require.NotContains(t, refused.stderr, "hunter2")
	}
	u.sandq("secrets", "delete", "TOKEN")
	require.NotContains(t, u.sandq("secrets", "list"), "TOKEN")
}

func TestAJobSendsItsSecretToAListedAddressAndTheStoryShowsOnlyTheConnection(t *testing.T) {
	t.Parallel()
	s := newShell(t, "SANDQ_WORKER_PRIVATE_RANGES=127.0.0.1")
	dev := s.startDev()
	address, _ := loopbackServer(t)
	ended := s.fetch(address)
	require.Equal(t, "got **************, 14 bytes\n", ended.stdout, ended.stderr)
	story := s.sandq("audit", "show", parse(t, s.sandq("list", "--json"))[0].Id)
	require.Regexp(t, `(?s)allowed a connection.*To.*`+address+`.*At address.*127\.0\.0\.1`, story)
	s.sandq("audit", "check")
	require.NotContains(t, strings.ToLower(story+dev.stderr.String()), "hunter2")
}

// It has the test stop and start the gateway, over a connection that is open throughout.
const outlastingAnOutage = `
import http.client, sys
def tunnel(timeout):
    connection = http.client.HTTPConnection("127.0.0.1", 3128, timeout=timeout)
    connection.set_tunnel(sys.argv[1])
    return connection
def get(connection):
    connection.request("GET", "/")
    connection.getresponse().read()
early, hasty = tunnel(None), tunnel(2)
get(early)
try:
    hasty.connect()
    sys.exit("connected with no entry")
except TimeoutError:
    hasty.close()
get(early)
tunnel(None).connect()
sys.exit(int(sys.argv[2]))
`

func TestWithoutAGatewayNewConnectionsWaitAndAJobThatThenFailsIsLost(t *testing.T) {
	t.Parallel()
	database, bus := outsideServices(t)
	control := newShell(t, database, bus, "SANDQ_KEYRING="+filepath.Join(t.TempDir(), "keyring.json"))
	key := strings.TrimSpace(control.sandq("init"))
	gateway, way := control.startGateway("127.0.0.1:0")
	way.key = key
	control.start("", "scheduler")
	worker := newShell(t, bus).start("", "worker", "--gateway", way.address, "--worker-private-ranges", "127.0.0.1")

	asked, answer := make(chan struct{}, 1), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		asked <- struct{}{}
		<-answer
	}))
	defer server.Close()
	defer close(answer)
	whenAsked := func(do func()) {
		worker.until(t, "its job made a request", func() bool { return len(asked) > 0 })
		<-asked
		do()
		answer <- struct{}{}
	}
	u, address := newUser(t, way), server.Listener.Addr().String()
	u.write("policy.yaml", fmt.Sprintf("network: {allow: [%q]}", address))
	u.sandq("policy", "set", "policy.yaml")

	for status, want := range []sandqv1.State{sandqv1.State_SUCCEEDED, sandqv1.State_LOST} {
		id := u.submitted(&sandqv1.Job{
			Language: "python", Code: outlastingAnOutage, Args: []string{address, fmt.Sprint(status)}, Hosts: []string{address},
			Limits: &sandqv1.Limits{WallSeconds: patience.Seconds()},
		})
		whenAsked(func() { gateway.signal(t, syscall.SIGKILL) })
		whenAsked(func() { gateway, _ = control.startGateway(way.address) })
		ended := u.ended(id)
		require.Equal(t, want, ended.State, ended.Result)
		if want == sandqv1.State_SUCCEEDED {
			require.Contains(t, ended.Result.Message, "kept waiting")
		}
		require.Len(t, u.audited("connection.allowed"), 3*(status+1))
	}
}
