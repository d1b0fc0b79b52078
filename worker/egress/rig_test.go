package egress_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/hosts"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	"github.com/sandq-dev/sandq/worker/egress"
	"github.com/sandq-dev/sandq/worker/egress/egresstest"
	"github.com/sandq-dev/sandq/worker/mask"
)

const secret = "Top-Secret-Value"

// A rig is a proxy with the test as its job and its gateway.
type rig struct {
	*egress.Proxy
	t       *testing.T
	network *egresstest.Network
	address string
	stop    func()
	// audit is called with each group before it is taken as committed.
	audit func() error

	mu      sync.Mutex
	records []*fleetv1.Connection
}

func newRig(t *testing.T, network *egresstest.Network, patterns ...string) *rig {
	t.Helper()
	allowed, err := hosts.ParseList(patterns)
	require.NoError(t, err)
	listener := listen(t)
	r := &rig{t: t, network: network, address: listener.Addr().String(), audit: func() error { return nil }}
	r.Proxy = network.Open(t.Context(), allowed, mask.New([]string{secret}), r.record)
	r.stop = sync.OnceFunc(r.Serve(listener))
	t.Cleanup(r.stop)
	return r
}

func (r *rig) record(_ context.Context, group []*fleetv1.Connection) error {
	r.mu.Lock()
	audit := r.audit
	r.mu.Unlock()
	if err := audit(); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records = append(r.records, group...)
	return nil
}

func (r *rig) auditWith(audit func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.audit = audit
}

// end gives each record as a line.
func (r *rig) end() (lines []string) {
	r.stop()
	require.NoError(r.t, r.Close())
	for i, c := range r.records {
		require.EqualValues(r.t, i+1, c.GetNumber())
		words := []string{strings.TrimPrefix(c.GetRefusal().String(), "REFUSAL_UNSPECIFIED"), c.GetDestination(), c.GetResolved()}
		if c.GetCount() > 0 {
			words = append(words, fmt.Sprint(c.GetCount()))
		}
		lines = append(lines, strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " "))
	}
	return lines
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// web is a network whose port 80 and 443 answer with what they were asked.
func web(t *testing.T, names map[string]string) *egresstest.Network {
	t.Helper()
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %s%s%s", r.Host, r.RequestURI, body, r.Header.Get("Proxy-Authorization"), r.Header.Get("X-Forwarded-For"))
	})
	plain, secure := httptest.NewServer(handler), httptest.NewTLSServer(handler)
	t.Cleanup(plain.Close)
	t.Cleanup(secure.Close)
	return egresstest.New(names, map[uint16]net.Listener{80: plain.Listener, 443: secure.Listener})
}

type client struct {
	*net.TCPConn
	t       *testing.T
	replies *bufio.Reader
}

func (r *rig) send(request string) client {
	conn, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", r.address)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	c := client{conn.(*net.TCPConn), r.t, bufio.NewReader(conn)}
	c.send(request)
	return c
}

func connect(to string) string { return "CONNECT " + to + " HTTP/1.1\r\nHost: x\r\n\r\n" }

func get(url string) string { return "GET " + url + " HTTP/1.1\r\nHost: x\r\n\r\n" }

func (c client) send(text string) {
	_, err := io.WriteString(c, text)
	require.NoError(c.t, err)
}

// reply reads one, with its body unless it opens a tunnel.
func (c client) reply() (status, body string) {
	reply, err := http.ReadResponse(c.replies, nil)
	require.NoError(c.t, err)
	if reply.Status == "200 Connected" {
		return reply.Status, ""
	}
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	require.NoError(c.t, err)
	return reply.Status, string(data)
}

func (c client) status() string {
	status, _ := c.reply()
	return status
}
