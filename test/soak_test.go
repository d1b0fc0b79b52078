//go:build linux && soak

package test

import (
	"flag"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/test/soak"
)

var soakJobs = flag.Int("jobs", 100_000, "how many mixed jobs the soak test runs")

func TestSoakLeavesTheWorkerFlat(t *testing.T) {
	database, bus := outsideServices(t)
	control := newShell(t, database, bus, "SANDQ_KEYRING="+filepath.Join(t.TempDir(), "keyring.json"))
	key := strings.TrimSpace(control.sandq("init"))
	_, way := control.startGateway("127.0.0.1:0")
	way.key = key
	control.start("", "scheduler")
	worker := newShell(t, bus).start("", "worker", "--gateway", way.address)
	worker.until(t, "it was ready", func() bool { return strings.Contains(worker.stderr.String(), "msg=ready") })

	tenants := []user{newUser(t, way)}
	for _, name := range []string{"second", "third"} {
		reply, err := tenants[0].API().CreateTenant(t.Context(), &sandqv1.CreateTenantRequest{Name: name})
		require.NoError(t, err)
		tenants = append(tenants, tenants[0].withKey(reply.AdminKey.Secret))
	}
	random, ran := rand.New(rand.NewPCG(1, 2)), 0
	staysFlat := func(jobs int, tenants []user, keepCells bool) {
		const rounds, compared = 20, 5
		var samples []soak.Sample
		for range rounds {
			var batches errgroup.Group
			for _, tenant := range tenants {
				mix, first := soak.Mix(random, jobs/rounds/len(tenants)+1, keepCells), ran
				ran += len(mix)
				batches.Go(func() error { return tenant.runAndCheck(mix, first) })
			}
			require.NoError(t, batches.Wait())
			require.NotRegexp(t, "level=(WARN|ERROR)", worker.stderr.String(), "a retry must not hide a lost attempt")
			sample, err := soak.Take(worker.cmd.Process.Pid)
			require.NoError(t, err)
			t.Logf("after %d jobs: %v", ran, sample)
			samples = append(samples, sample)
		}
		// In the first round, servers start and pools fill.
		assert.NoError(t, soak.Growth(samples[1:][:compared], samples[rounds-compared:]))
	}
	staysFlat(*soakJobs, tenants, false)
	t.Log("Now as one tenant and without loopback, so that cells last, and a leak within one shows.")
	staysFlat(*soakJobs/4, tenants[:1], true)

	ended := worker.signal(t, syscall.SIGTERM)
	require.Zero(t, ended.status, ended.stderr)
}

// runAndCheck runs a batch of jobs that are numbered from first.
func (u user) runAndCheck(mix []soak.Kind, first int) error {
	jobs := make([]*sandqv1.Job, len(mix))
	for i, kind := range mix {
		jobs[i] = kind.Job(first + i)
	}
	checked := 0
	for execution, err := range u.RunBatch(u.t.Context(), client.Jobs(jobs...)) {
		if err == nil {
			err = mix[checked].Check(first+checked, execution)
		}
		if err != nil {
			return err
		}
		checked++
	}
	assert.Len(u.t, mix, checked)
	return nil
}
