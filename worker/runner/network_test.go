package runner_test

import (
	"archive/zip"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/egress/egresstest"
	"github.com/sandq-dev/sandq/worker/runner"
)

// An internet has example.com, which httptest's certificate is for, with a page and a package index.
type internet struct {
	*egresstest.Network
	// trusted has a job accept that certificate.
	trusted option
}

func newInternet(t *testing.T) internet {
	t.Helper()
	site := http.NewServeMux()
	site.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "page") })
	site.HandleFunc("/simple/tiny/{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!DOCTYPE html><a href="/tiny-1-py3-none-any.whl">tiny</a>`)
	})
	site.HandleFunc("/tiny-1-py3-none-any.whl", func(w http.ResponseWriter, _ *http.Request) {
		wheel := zip.NewWriter(w)
		for name, content := range map[string]string{
			"tiny.py": "word = 'installed'", "tiny-1.dist-info/RECORD": "",
			"tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
			"tiny-1.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		} {
			entry, err := wheel.Create(name)
			assert.NoError(t, err)
			fmt.Fprint(entry, content)
		}
		assert.NoError(t, wheel.Close())
	})
	plain, secure := httptest.NewServer(site), httptest.NewTLSServer(site)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	return internet{
		egresstest.New(map[string]string{"example.com": egresstest.Public}, map[uint16]net.Listener{80: plain.Listener, 443: secure.Listener}),
		func(s *fleetv1.Spec) {
			file("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))(s)
			s.Env = append(s.Env, "SSL_CERT_FILE=/job/ca.pem", "REQUESTS_CA_BUNDLE=/job/ca.pem", "CURL_CA_BUNDLE=/job/ca.pem")
		},
	}
}

// auditor is a gateway that leaves the recording of connections to the test.
type auditor struct {
	runner.Gateway
	record func() error
}

func (a auditor) Record(context.Context, []*fleetv1.Connection) error { return a.record() }

func (n internet) connect(a *runner.Attempt) *runner.Attempt {
	n.trusted(a.Spec)
	a.Spec.Hosts, a.Network, a.Gateway = []string{"example.com"}, &n.Network.Network, auditor{a.Gateway, func() error { return nil }}
	return a
}

func outcomeOf(t *testing.T, a *runner.Attempt) *fleetv1.Outcome {
	t.Helper()
	outcome, err := shared.Run(t.Context(), a)
	require.NoError(t, err)
	return outcome
}

const installing = `
import subprocess, sys
subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--index-url", "https://example.com/simple", "tiny"], check=True)
import tiny
print(tiny.word)
`

func TestTheUsualClientsWorkUnchanged(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	warmAndCold(t, func(t *testing.T, start option) {
		s := python(`
import http.server, os, requests, threading, urllib.request
for url in "http://example.com", "https://example.com":
    print(urllib.request.urlopen(url).read().decode() + requests.get(url).text + os.popen("curl -sS " + url).read(), end="")
own = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=own.handle_request).start()
print(requests.get(f"http://localhost:{own.server_port}/").status_code)`, start)
		outcome := outcomeOf(t, n.connect(attempt("tenant", s)))
		require.Equal(t, strings.Repeat("page\n", 6)+"200\n", text(outcome.GetStdout()), text(outcome.GetStderr()))
		require.Equal(t, s.GetColdStart(), outcome.GetWarmProfile() == "")
	})
}

func TestWhatPipInstallsCanBeImportedAtOnce(t *testing.T) {
	t.Parallel()
	outcome := outcomeOf(t, newInternet(t).connect(attempt("tenant", python(installing))))
	require.Equal(t, "installed\n", text(outcome.GetStdout()), text(outcome.GetStderr()))
	require.Empty(t, outcome.GetWarmProfile(), "a preloaded package would win over one that it installs")
}

func TestAJobTrustsTheMachinesAuthorities(t *testing.T) {
	t.Parallel()
	const counting = `
import requests.certs, ssl
print(len(ssl.create_default_context().get_ca_certs()) > 0, len(ssl.create_default_context(cafile=requests.certs.where()).get_ca_certs()) > 0)`
	require.Equal(t, "True True\n", printed(t, python(counting)))
}

func TestTheProxyIsGoneForTheCellsNextJob(t *testing.T) {
	t.Parallel()
	const probe = `
import os, socket
print("https_proxy" in os.environ, socket.socket().connect_ex(("127.0.0.1", 3128)) == 0, [name for _, name in socket.if_nameindex()])`
	n := newInternet(t)
	require.Equal(t, "True True ['lo']\n", text(outcomeOf(t, n.connect(attempt("next", python(probe)))).GetStdout()))
	outcomeOf(t, n.connect(attempt("next", python("import socket")))) // It leaves its cell clean, to be used again.
	require.Equal(t, "False False ['lo']\n", text(outcomeOf(t, attempt("next", python(probe))).GetStdout()))
}

func TestAFailedJobIsToldWhatItWasRefused(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	outcome := outcomeOf(t, n.connect(attempt("tenant", python(`import urllib.request; urllib.request.urlopen("https://other.test")`))))
	const why = "sandq refused a connection to other.test:443: it is not among the job's hosts"
	require.Contains(t, text(outcome.GetStderr()), why)
	require.Equal(t, why, outcome.GetMessage())
	require.Empty(t, n.LookedUp())
}

func TestAJobThatAnOutageOfTheAuditFailsIsLost(t *testing.T) {
	t.Parallel()
	n := newInternet(t)
	const waiting = `exec 3<>/dev/tcp/127.0.0.1/3128; printf 'CONNECT example.com:443 HTTP/1.1\r\n\r\n' >&3; sleep 100`
	a := n.connect(attempt("tenant", bash(waiting, limits(&sandqv1.Limits{WallSeconds: 3}))))
	a.Gateway = auditor{a.Gateway, func() error {
		<-time.After(time.Second) // An outage is a wait of that long.
		return nil
	}}
	_, err := shared.Run(t.Context(), a)
	require.ErrorContains(t, err, "kept waiting for a gateway")

	n = newInternet(t)
	a = n.connect(attempt("tenant", bash("curl -s http://example.com")))
	a.Gateway = auditor{a.Gateway, func() error { return errors.New("the attempt is over") }}
	_, err = shared.Run(t.Context(), a)
	require.ErrorContains(t, err, "auditing the job's connections")
	require.Empty(t, n.Dialled())
}

func TestASessionsCallsHaveItsHostsAndSecrets(t *testing.T) {
	t.Parallel()
	s := host(t, newInternet(t).connect(withToken(hosting())))
	installed := s.call(python(installing))
	require.Equal(t, "installed\n", installed.stdout, "%v", installed.Outcome)
	a := s.call(python(`
import os
token = os.environ["TOKEN"]
class Page:
    def _repr_html_(self): return token
print(token, token[:3], end="")
display(Page())
token`))
	require.Equal(t, []string{stars + " " + token[:3], "'" + stars + "'", stars}, []string{a.stdout, a.shown.GetValue(), a.shown.GetDisplays()[0].GetHtml()})
	require.Equal(t, stars[3:]+" "+stars[:9], s.call(python(`print(token[3:], token[:9], end="")`)).stdout, "two calls divide it")
	require.NotContains(t, s.call(python("raise KeyError(token)")).shown.String(), token)
	require.Regexp(t, `^'\*+\n\[\d+ characters left out]\n\*+'$`, s.call(python(`token * 10_000`)).shown.GetValue())
	refused := s.call(bash("curl -s https://$TOKEN.test"))
	require.Equal(t, sandqv1.State_FAILED, refused.GetState())
	require.Contains(t, refused.GetMessage(), "refused a connection to "+stars+".test:443")
}
