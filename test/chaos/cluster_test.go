//go:build linux && chaos

package chaos

import (
	"context"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/fleettest/link"
)

// home waits until a stream is served, to at least some consumers, and returns the node that has it.
func (f *fleet) home(js jetstream.JetStream, name string, consumers int) (node *service) {
	f.await(name+" is served", func() bool {
		ctx, cancel := context.WithTimeout(f.t.Context(), time.Second)
		defer cancel()
		stream, err := js.Stream(ctx, name)
		if err != nil || stream.CachedInfo().State.Consumers < consumers {
			return false
		}
		i := slices.IndexFunc(f.nats, func(n *service) bool { return n.name == stream.CachedInfo().Cluster.Leader && !n.hasEnded() })
		if i >= 0 {
			node = f.nats[i]
		}
		return i >= 0
	})
	return node
}

func TestANATSClusterLosingANodeCostsNoAttempt(t *testing.T) {
	t.Parallel()
	clustered := fullSize
	clustered.natsNodes = 3
	f := newFleet(t, clustered)
	var ways []*link.Link
	for _, node := range f.nats {
		ways = append(ways, node.link(t))
	}
	conn, err := nats.Connect(addresses("nats://", ways), nats.MaxReconnects(-1))
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)

	random, callers := rand.New(rand.NewPCG(*seed, 0)), f.background()
	long := f.hold(1, false)
	consumers := map[string]int{"SANDQ_ASSIGNMENTS": len(f.workers) + 1, "SANDQ_RESULTS": 1, "SANDQ_SUBMITTED": 1}
	for _, stream := range []string{"SANDQ_ASSIGNMENTS", "SANDQ_RESULTS"} {
		node := f.home(js, stream, consumers[stream])
		f.load(callers, random, f.randomTasks(f.tenants[0], random, 500))
		time.Sleep(faultGap / 4)
		node.stop(syscall.SIGKILL)
		killed := time.Now()
		f.run(f.newTask(1))
		resumed := time.Since(killed)
		f.load(callers, random, f.randomTasks(f.tenants[0], random, 100))
		callers.Wait()
		for name, count := range consumers {
			f.home(js, name, count)
		}
		t.Logf("the node with %s was killed: a new job had ended after %.1f s, and every stream was served after %.1f s",
			stream, resumed.Seconds(), time.Since(killed).Seconds())
		node.start()
	}
	f.release(long, 1)
	f.run(long)
	for _, entry := range f.requireSound().Entries {
		require.NotEqual(t, "execution.lost", entry.Type, entry)
	}
}
