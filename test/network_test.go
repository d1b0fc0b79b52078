//go:build linux

package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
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
