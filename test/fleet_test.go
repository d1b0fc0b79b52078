//go:build linux

package test

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	nats "github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/client"
	"github.com/sandq-dev/sandq/internal/devstack/postgres"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// outsideServices starts a Postgres and a NATS that sandq does not own, and gives their settings.
func outsideServices(t *testing.T) (database, bus string) {
	t.Helper()
	cluster, err := postgres.Start(t.Context(), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Stop()) })

	server, err := nats.NewServer(&nats.Options{Host: "127.0.0.1", Port: nats.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	require.NoError(t, err)
	server.Start()
	t.Cleanup(server.Shutdown)
	require.True(t, server.ReadyForConnections(patience))
	return "SANDQ_DATABASE_URL=" + cluster.URL(), "SANDQ_NATS_URL=" + server.ClientURL()
}

func (s shell) startGateway(grpcAddress string) (*process, access) {
	s.t.Helper()
	gateway := s.start("", "gateway", "--grpc-listen", grpcAddress, "--http-listen", "127.0.0.1:0")
	serving := regexp.MustCompile(`grpc=(\S+) http=(\S+)\n`)
	gateway.until(s.t, "it served", func() bool { return serving.MatchString(gateway.stderr.String()) })
	addresses := serving.FindStringSubmatch(gateway.stderr.String())
	return gateway, access{address: addresses[1], url: "http://" + addresses[2]}
}

func TestSeparateProcessesRunJobsAndABatchOutlastsItsGateway(t *testing.T) {
	t.Parallel()
	database, bus := outsideServices(t)
	control := newShell(t, database, bus, "SANDQ_KEYRING="+filepath.Join(t.TempDir(), "keyring.json"))
	control.sandq("migrate")
	first := control.try("", "init")
	require.Zero(t, first.status, first.stderr)
	require.Contains(t, first.stderr, "Back up")
	require.Empty(t, control.sandq("init"), "a second init makes no second key")

	gateway, way := control.startGateway("127.0.0.1:0")
	way.key = strings.TrimSpace(first.stdout)
	u := newUser(t, way)
	early, err := u.Submit(t.Context(), python("print('early')"))
	require.NoError(t, err, "a job is accepted before there is anything to run it")

	scheduler := control.start("", "scheduler")
	worker := newShell(t, bus).start("", "worker", "--gateway", way.address, "--worker-name", "knows-no-database")
	worker.until(t, "it was ready", func() bool { return strings.Contains(worker.stderr.String(), "msg=ready") })
	early, err = u.Wait(t.Context(), early.Id)
	require.NoError(t, err)
	require.Equal(t, "early\n", early.Result.Stdout)
	require.Equal(t, "knows-no-database", early.Worker)

	data := randomBytes(2 << 20)
	echoed, _ := client.Output(u.run(&sandqv1.Job{Language: "bash", Code: "cat", StdinBytes: data}).Result)
	require.True(t, bytes.Equal(data, echoed), "large content reaches the worker through the gateway")

	batch := u.startBatch(stalling(100))
	gateway.signal(t, syscall.SIGKILL)
	gateway, _ = control.startGateway(way.address)
	u.endStall()
	ended := batch.wait(t)
	require.Zero(t, ended.status, ended.stderr)
	require.Contains(t, ended.stderr, "101 SUCCEEDED, 1 CANCELLED")
	require.Len(t, parse(t, ended.stdout), 102)

	for _, server := range []*process{worker, scheduler, gateway} {
		ended := server.signal(t, syscall.SIGTERM)
		require.Zero(t, ended.status, ended.stderr)
	}
}
