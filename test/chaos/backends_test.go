//go:build linux && chaos

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/devstack/postgres"
	"github.com/sandq-dev/sandq/internal/fleettest/link"
)

// A database is a fleet's Postgres. It syncs its commits, as in production.
type database struct {
	*service
	cluster *postgres.Cluster
}

func (f *fleet) startPostgres() {
	f.postgres = &database{service: &service{network: "unix", server: &server{fleet: f, name: "postgres"}}}
	f.postgres.start()
	f.t.Cleanup(func() {
		if f.postgres.cluster != nil {
			f.postgres.stop(syscall.SIGTERM)
		}
	})
}

func (d *database) start() {
	t := d.fleet.t
	var err error
	d.cluster, err = postgres.Start(t.Context(), filepath.Join(d.fleet.dir, "postgres"))
	require.NoError(t, err)
	config, err := pgconn.ParseConfig(d.cluster.URL())
	require.NoError(t, err)
	_, socket := pgconn.NetworkAddress(config.Host, config.Port)
	d.moveTo(socket)
}

// stop with SIGKILL ends all its processes where they stand, so the next start replays its log.
func (d *database) stop(signal syscall.Signal) (status int) {
	d.moveTo("")
	if first := d.cluster.PID(); signal == syscall.SIGKILL {
		// While it is stopped it starts no child and reaps none, so the ids stay theirs.
		require.NoError(d.fleet.t, syscall.Kill(first, syscall.SIGSTOP))
		for _, pid := range append(descendants(first), first) {
			_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended.
		}
	}
	if d.cluster.Stop() != nil {
		status = 1
	}
	d.cluster = nil
	return status
}

const natsConfig = `
server_name: %s
listen: "127.0.0.1:-1"
jetstream { store_dir: %q, max_memory_store: 1GB, max_file_store: 0 }
`

// Were the nodes' own addresses advertised, clients would go round their links.
const clusterConfig = `cluster { name: sandq, listen: "127.0.0.1:-1", no_advertise: true, routes: [%s] }`

func (f *fleet) startNATS(nodes int) {
	routes := make([]*service, nodes)
	for i := range routes {
		routes[i] = &service{network: "tcp"}
	}
	for i, route := range routes {
		node := &service{network: "tcp", server: &server{name: fmt.Sprint("nats", i+1)}}
		config := fmt.Sprintf(natsConfig, node.name, filepath.Join(f.dir, node.name))
		if nodes > 1 {
			var peers []string
			for _, peer := range routes {
				peers = append(peers, fmt.Sprintf("%q", addresses("nats://", []*link.Link{peer.link(f.t)})))
			}
			config += fmt.Sprintf(clusterConfig, strings.Join(peers, ", "))
		}
		path := filepath.Join(f.dir, node.name+".conf")
		require.NoError(f.t, os.WriteFile(path, []byte(config), 0o600))
		node.command = func(string) []string { return []string{filepath.Join(*binaries, "nats-server"), "--config", path} }
		node.hear = func(_, line string) bool {
			route.follow(line, "Listening for route connections on ")
			return node.follow(line, "Listening for client connections on ")
		}
		node.gone = func() {
			node.moveTo("")
			route.moveTo("")
		}
		f.add(node.server).start()
		f.nats = append(f.nats, node)
	}
	if nodes > 1 {
		f.awaitLine("metadata leader", time.Time{})
	}
}

func (f *fleet) wipe(node *service) {
	require.NoError(f.t, os.RemoveAll(filepath.Join(f.dir, node.name)))
}
