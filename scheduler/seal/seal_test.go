//go:build linux

// What a sealer does about tampering is tested in internal/sealtest, together with what an auditor sees.
package seal

import (
	"log/slog"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/audit"
	"github.com/sandq-dev/sandq/internal/devstack/postgres/postgrestest"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestMain(m *testing.M) { postgrestest.Main(m) }

// newConfig gives a database with the tenant acme.
func newConfig(tb testing.TB) Config {
	tb.Helper()
	ctx, url, keys := tb.Context(), postgrestest.Database(tb), keyring.New()
	require.NoError(tb, store.Migrate(ctx, url))
	db, err := store.Open(ctx, url, keys)
	require.NoError(tb, err)
	tb.Cleanup(db.Close)
	_, err = db.CreateOperator(ctx, &sandqv1.Tenant{Name: "acme", Quota: &sandqv1.Quota{QueuedJobs: 1 << 30, StoredBytes: 1 << 40}})
	require.NoError(tb, err)
	return Config{Store: db, Keys: keys, Logger: slog.New(slog.NewTextHandler(tb.Output(), nil))}
}

// accept adds the longest kind of entry that every job has.
func accept(tb testing.TB, db *store.Store, tenant string, count int) {
	tb.Helper()
	jobs := make([]*store.Submission, count)
	for i := range jobs {
		by := store.Actor{Tenant: tenant, Principal: "admin", Address: "192.0.2.1"}
		jobs[i] = &store.Submission{ID: store.NewID(), By: by, Language: "python", Spec: &fleetv1.Spec{Code: &fleetv1.Content{Inline: []byte("pass")}}}
	}
	require.NoError(tb, db.Accept(tb.Context(), jobs))
}

func TestTheSystemLogIsCutShortAndStillKnowsAnIdleLog(t *testing.T) {
	t.Parallel()
	ctx, config := t.Context(), newConfig(t)
	_, err := config.Store.CreateTenant(ctx, store.Actor{Tenant: "acme"}, &sandqv1.Tenant{Name: "idle"})
	require.NoError(t, err)
	leader, follower := New(config), New(config)
	for round := range 4 {
		accept(t, config.Store, "acme", 100)
		if round == 2 {
			leader.heads.Changes = 2 * changesBetweenLists
		}
		require.NoError(t, leader.Seal(ctx))
		if round == 0 {
			require.NoError(t, follower.Seal(ctx))
		}
	}
	kept, err := config.Store.SystemEntries(ctx, audit.Range{End: 4})
	require.NoError(t, err)
	require.Len(t, kept, 2)
	require.EqualValues(t, 3, leader.heads.Of["idle"].Size)
	require.EqualValues(t, 404, leader.heads.Of["acme"].Size)
	for _, other := range []*Sealer{follower, New(config)} {
		require.NoError(t, other.Seal(ctx))
		require.Equal(t, leader.heads, other.heads)
		require.Equal(t, leader.note, other.note, "an idle sealer signs nothing")
	}
}

// BenchmarkSeal seals in rounds as large as those of a busy fleet. The CPU time is the sealer's own.
// The wall time adds that of Postgres, which it waits for.
func BenchmarkSeal(b *testing.B) {
	const round = 5000
	config := newConfig(b)
	sealer := New(config)
	used := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	var cpu time.Duration
	for b.Loop() {
		b.StopTimer()
		accept(b, config.Store, "acme", round)
		runtime.GC()
		b.StartTimer()
		before := used()
		require.NoError(b, sealer.Seal(b.Context()))
		cpu += used() - before
	}
	require.EqualValues(b, 3+round*b.N, sealer.heads.Of["acme"].Size)
	b.ReportMetric(float64(cpu.Nanoseconds())/float64(round*b.N), "cpu-ns/entry")
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(round*b.N), "wall-ns/entry")
}
