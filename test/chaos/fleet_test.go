//go:build linux && chaos

package chaos

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/client"
	"github.com/sandq-dev/sandq/internal/fleettest/link"
)

const (
	// patience bounds every wait. It is long because reaching it is a failure, never a result.
	patience = 3 * time.Minute
	tidyTime = 30 * time.Second
)

var binaries = flag.String("binaries", "", "`folder` that scripts/build-chaos has filled")

// A shape is how many of each server a fleet has.
type shape struct {
	gateways, schedulers, workers, natsNodes int
	// unfenced runs the build whose schedulers do not check their epoch.
	unfenced bool
}

// A fleet is a whole sandq. Every connection in it goes through a link, which also gives each server
// an address that outlasts its processes.
type fleet struct {
	// Client is that of the first of tenants.
	*client.Client
	tenants []*tenant
	t       *testing.T
	dir     string
	sandq   string
	journal journal
	ledger  ledger

	postgres                      *database
	nats                          []*service
	gateways, schedulers, workers []*member
}

// A service is a server that others connect to.
type service struct {
	*server
	network string

	mu      sync.Mutex
	address string
	links   []*link.Link
}

// A member is a sandq process.
type member struct {
	*service
	// Its own links, by what they lead to.
	toPostgres, toNATS, toGateways []*link.Link
}

func newFleet(t *testing.T, s shape) *fleet {
	t.Helper()
	require.NotEmpty(t, *binaries, "run these tests with make chaos")
	f := &fleet{t: t, dir: t.TempDir(), sandq: filepath.Join(*binaries, "sandq")}
	if s.unfenced {
		f.sandq += "-unfenced"
	}
	t.Cleanup(func() { f.journal.keepIfFailed(t) })
	f.startPostgres()
	f.startNATS(s.natsNodes)

	setUp := exec.Command(f.sandq, "init", "--database-url", f.postgres.cluster.URL())
	setUp.Env, setUp.Stderr = f.environment(), &strings.Builder{}
	key, err := setUp.Output()
	require.NoError(t, err, setUp.Stderr)

	f.gateways = f.startMembers("gateway", s.gateways, f.gateway)
	f.schedulers = f.startMembers("scheduler", s.schedulers, f.scheduler)
	f.workers = f.startMembers("worker", s.workers, f.worker)
	f.Client = f.connect("first", string(key), 0).Client
	return f
}

func (f *fleet) environment() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + f.dir, "SANDQ_KEYRING=" + filepath.Join(f.dir, "keyring.json")}
}

func (f *fleet) startMembers(role string, count int, equip func(*member) (flags func(incarnation string) []string)) (all []*member) {
	for i := range count {
		m := &member{service: &service{network: "tcp", server: &server{name: role + strconv.Itoa(i+1)}}}
		for _, node := range f.nats {
			m.toNATS = append(m.toNATS, node.link(f.t))
		}
		flags := equip(m)
		m.command = func(incarnation string) []string {
			return append([]string{f.sandq, role, "--nats-url", addresses("nats://", m.toNATS)}, flags(incarnation)...)
		}
		f.add(m.server).start()
		all = append(all, m)
	}
	return all
}

func (f *fleet) databaseURL(m *member) string {
	m.toPostgres = []*link.Link{f.postgres.link(f.t)}
	return fmt.Sprintf("postgres://sandq@%s/postgres?sslmode=disable", m.toPostgres[0].Address)
}

func (f *fleet) gateway(m *member) func(string) []string {
	m.listensAfter(" grpc=")
	url := f.databaseURL(m)
	return func(string) []string {
		return []string{"--database-url", url, "--grpc-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"}
	}
}

func (f *fleet) scheduler(m *member) func(string) []string {
	m.hear = func(_, line string) bool {
		return strings.Contains(line, "msg=leading") || strings.Contains(line, "standing by")
	}
	url := f.databaseURL(m)
	return func(string) []string { return []string{"--database-url", url} }
}

func (f *fleet) worker(m *member) func(string) []string {
	m.hear = func(_, line string) bool { return strings.Contains(line, "msg=ready") }
	m.toGateways = f.gatewayLinks()
	return func(incarnation string) []string {
		return []string{
			"--worker-name", incarnation, "--gateway", addresses("", m.toGateways), "--log-level", "debug", "--drain-grace", "200ms",
			"--worker-cpus", strconv.Itoa(min(2, runtime.NumCPU())), "--worker-memory-mb", "1024",
		}
	}
}

func (f *fleet) gatewayLinks() (links []*link.Link) {
	for _, gateway := range f.gateways {
		links = append(links, gateway.link(f.t))
	}
	return links
}

func addresses(scheme string, links []*link.Link) string {
	var all []string
	for _, l := range links {
		all = append(all, scheme+l.Address)
	}
	return strings.Join(all, ",")
}

// link makes a new way to the service.
func (s *service) link(t *testing.T) *link.Link {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.links = append(s.links, link.New(t, s.network, s.address))
	return s.links[len(s.links)-1]
}

// moveTo points its links. While it is down they lead nowhere, as its old port may be another's.
func (s *service) moveTo(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.address = address
	for _, l := range s.links {
		l.Point(address)
	}
}

// follow moves the service to the address after a phrase, if the line has that.
func (s *service) follow(line, phrase string) bool {
	_, rest, found := strings.Cut(line, phrase)
	if found {
		s.moveTo(strings.Fields(rest)[0])
	}
	return found
}

func (s *service) listensAfter(phrase string) {
	s.hear = func(_, line string) bool { return s.follow(line, phrase) }
	s.gone = func() { s.moveTo("") }
}

// leader is the scheduler that last said that it leads.
func (f *fleet) leader() *member {
	f.awaitLine("msg=leading", time.Time{})
	said := f.journal.last("msg=leading")
	return find(f.schedulers, said.source)
}

func find(members []*member, incarnation string) *member {
	for _, m := range members {
		if strings.HasPrefix(incarnation, m.name+".") {
			return m
		}
	}
	return nil
}

func (f *fleet) await(what string, done func() bool) {
	deadline := time.Now().Add(patience)
	// Past the test's own deadline nothing would be cleaned up, and the logs would be lost.
	if end, ok := f.t.Deadline(); ok && end.Add(-tidyTime).Before(deadline) {
		deadline = end.Add(-tidyTime)
	}
	for ; !done(); time.Sleep(50 * time.Millisecond) {
		require.True(f.t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// awaitLine returns when a process logs some text, later than since.
func (f *fleet) awaitLine(text string, since time.Time) {
	f.await("a process says "+text, func() bool { return f.journal.last(text).time.After(since) })
}
