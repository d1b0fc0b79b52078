//go:build linux

package fleettest

import (
	"testing"

	"github.com/stretchr/testify/require"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker"
)

func TestRuntimeThatAWorkerGainsGetsJobsThroughAFailover(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.startScheduler(f.bus, f.database)
	late := make(chan *sandqv1.Runtime)
	offer := &fleetv1.Offer{Name: "w", Cpus: 1, MemoryMb: workerMemoryMB, Runtimes: []*fleetv1.Runtime{{Name: "python", Digest: "host"}}}
	w, err := worker.Start(worker.Config{Bus: f.bus, Offer: offer, Late: late, Execute: f.execute, Logger: f.log})
	require.NoError(t, err)
	t.Cleanup(func() { w.Stop(t.Context()) })
	f.requireOnly("host", f.extend(f.newBatch(), 1, ""))

	late <- &sandqv1.Runtime{Name: "image", Digest: "fetched"}
	f.await("the runtime is noted", func() bool { return len(f.query(`SELECT name FROM runtimes WHERE digest = 'fetched'`)) > 0 })
	f.requireOnly("host", f.extend(f.newBatch(), 1, "image"))
	workers, err := f.store.Workers(t.Context())
	require.NoError(t, err)
	require.Contains(t, workers[0].GetRuntimes(), "image")

	f.query(`UPDATE lease SET epoch = epoch + 1 RETURNING holder`)
	f.requireOnly("host", f.extend(f.newBatch(), 1, "image"))
}
