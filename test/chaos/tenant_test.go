//go:build linux && chaos

package chaos

import (
	"math/rand/v2"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// tightQuota is one that the load keeps running into.
var tightQuota = &sandqv1.Quota{Weight: 3, RunningJobs: 8, QueuedJobs: 50, RequestsPerSecond: 50}

// A tenant is a caller with a log of its own.
type tenant struct {
	*client.Client
	name string
	// maxRunning is 0 for no ceiling that matters.
	maxRunning int32
}

func (f *fleet) connect(name, key string, maxRunning int32) *tenant {
	c, err := client.New(client.Config{Address: addresses("", f.gatewayLinks()), APIKey: key, RetryFor: time.Hour})
	require.NoError(f.t, err)
	f.t.Cleanup(func() { require.NoError(f.t, c.Close()) })
	f.tenants = append(f.tenants, &tenant{Client: c, name: name, maxRunning: maxRunning})
	return f.tenants[len(f.tenants)-1]
}

func (f *fleet) addTightTenant() {
	reply, err := f.API().CreateTenant(f.t.Context(), &sandqv1.CreateTenantRequest{Name: "tight", Quota: tightQuota})
	require.NoError(f.t, err)
	f.connect("tight", reply.GetAdminKey().GetSecret(), tightQuota.GetRunningJobs())
}

// cancelSome sends one job singly and the rest as a batch, and cancels each at a moment of its own.
func (f *fleet) cancelSome(callers *sync.WaitGroup, random *rand.Rand, tasks []*task) {
	for _, k := range tasks {
		k.sleeping(random.Float64() / 2).Cancelled = true
	}
	single, singleDelay, batchDelay := tasks[0], upTo(random, time.Second), upTo(random, time.Second)
	callers.Go(func() {
		ctx, cancel := f.call()
		defer cancel()
		execution, err := single.tenant.Submit(ctx, single.request)
		require.NoError(f.t, err)
		time.Sleep(singleDelay)
		_, err = single.tenant.Cancel(ctx, execution.Id)
		require.NoError(f.t, err)
		f.run(single)
	})
	callers.Go(func() {
		batch := f.addBatch(tasks[1:])
		time.Sleep(batchDelay)
		ctx, cancel := f.call()
		defer cancel()
		_, err := tasks[1].tenant.CancelBatch(ctx, batch)
		require.NoError(f.t, err)
		f.collect(batch, tasks[1:])
	})
}

// requireNothingCounted is for when every job has ended.
func (f *fleet) requireNothingCounted() {
	reply, err := f.API().ListTenants(f.t.Context(), &sandqv1.ListTenantsRequest{})
	require.NoError(f.t, err)
	require.Len(f.t, reply.GetTenants(), len(f.tenants))
	for _, t := range reply.GetTenants() {
		require.Zero(f.t, [2]int64{t.GetUsage().GetQueuedJobs(), t.GetUsage().GetRunningJobs()}, t.GetName())
	}
}
