//go:build linux

package fleettest

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/bus/embedded"
	"github.com/sandq-dev/sandq/internal/devstack/postgres/postgrestest"
	"github.com/sandq-dev/sandq/internal/fleettest/link"
	"github.com/sandq-dev/sandq/internal/install"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/scheduler"
	"github.com/sandq-dev/sandq/scheduler/plan"
	"github.com/sandq-dev/sandq/worker"
)

const (
	tenant   = "acme"
	deadline = time.Minute
	// A job with this code runs until the test lets it go. Any other ends at once.
	blocks = "block"

	workerMemoryMB = 1000
)

func TestMain(m *testing.M) { postgrestest.Main(m) }

// A fleet stands in for the gateway and the sandbox, around real schedulers and workers.
type fleet struct {
	t        *testing.T
	log      *slog.Logger
	keys     *keyring.Keyring
	nats     *embedded.Server
	bus      *bus.Bus
	database string
	store    *store.Store
	patience plan.Patience
	// memoryMB is what each job asks for.
	memoryMB int32

	// letGo ends every blocking job, now and later.
	letGo  func()
	free   chan struct{}
	mu     sync.Mutex
	starts map[uuid.UUID]int
	order  []uuid.UUID
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	return newFleetOn(t, postgrestest.Database(t))
}

func newFleetOn(t *testing.T, database string) *fleet {
	t.Helper()
	f := &fleet{
		t: t, log: slog.New(slog.NewTextHandler(t.Output(), nil)), database: database,
		patience: scheduler.FleetPatience, memoryMB: 1, free: make(chan struct{}), starts: map[uuid.UUID]int{},
	}
	f.letGo = sync.OnceFunc(func() { close(f.free) })
	site, err := install.Ensure(t.Context(), database, t.TempDir()+"/keyring.json", tenant)
	require.NoError(t, err)
	t.Cleanup(site.Store.Close)
	f.keys, f.store = site.Keys, site.Store
	f.startNATS(0)
	f.bus = f.connect(f.nats.URL())
	return f
}

func (f *fleet) startNATS(port int) {
	server, err := embedded.Listen(f.t.TempDir(), port)
	require.NoError(f.t, err)
	f.t.Cleanup(server.Close)
	f.nats = server
}

func (f *fleet) connect(url string) *bus.Bus {
	b, err := bus.Connect(url, slog.New(slog.DiscardHandler))
	require.NoError(f.t, err)
	f.t.Cleanup(b.Close)
	return b
}

// natsLink returns a connection to NATS that can be cut.
func (f *fleet) natsLink() (*link.Link, *bus.Bus) {
	l := link.New(f.t, "tcp", strings.TrimPrefix(f.nats.URL(), "nats://"))
	return l, f.connect(l.Address)
}

func socket(t *testing.T, database string) (path, name string) {
	t.Helper()
	config, err := pgconn.ParseConfig(database)
	require.NoError(t, err)
	_, path = pgconn.NetworkAddress(config.Host, config.Port)
	return path, config.Database
}

// postgresLink returns the URL of a way to the database that can be cut.
func postgresLink(t *testing.T, database string) (*link.Link, string) {
	t.Helper()
	path, name := socket(t, database)
	l := link.New(t, "unix", path)
	return l, fmt.Sprintf("postgres://sandq@%s/%s?sslmode=disable", l.Address, name)
}

func (f *fleet) startScheduler(b *bus.Bus, database string) {
	db, err := store.Open(f.t.Context(), database, f.keys)
	require.NoError(f.t, err)
	ctx, cancel := context.WithCancel(context.Background()) // It outlasts the workers' drains.
	var running sync.WaitGroup
	running.Go(func() {
		defer db.Close()
		scheduler.Run(ctx, scheduler.Config{Store: db, Bus: b, Keys: f.keys, Logger: f.log, Patience: f.patience, ID: uuid.New()})
	})
	f.t.Cleanup(func() {
		cancel()
		running.Wait()
	})
}

func (f *fleet) startWorker(b *bus.Bus, name string, cpus int32) (stop func(grace context.Context)) {
	_, stop = f.startWorkerWith(worker.Config{Bus: b, Execute: f.execute}, name, cpus)
	return stop
}

func (f *fleet) startWorkerWith(config worker.Config, name string, cpus int32) (w *worker.Worker, stop func(grace context.Context)) {
	config.Offer = &fleetv1.Offer{Name: name, Cpus: cpus, MemoryMb: workerMemoryMB, Runtimes: []*fleetv1.Runtime{{Name: "python", Digest: "digest"}}}
	config.Logger = f.log
	w, err := worker.Start(config)
	require.NoError(f.t, err)
	var once sync.Once
	stop = func(grace context.Context) { once.Do(func() { w.Stop(grace) }) }
	f.t.Cleanup(func() {
		w.Abort()
		stop(f.t.Context())
	})
	return w, stop
}

// execute echoes a job's code, so that a result given to the wrong job shows.
func (f *fleet) execute(ctx context.Context, a *fleetv1.Assignment, spec *fleetv1.Spec) (*fleetv1.Outcome, error) {
	id := uuid.UUID(a.GetExecutionId())
	f.mu.Lock()
	f.starts[id]++
	f.order = append(f.order, id)
	f.mu.Unlock()
	outcome := &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Stdout: spec.GetCode()}
	if spec.GetHosting() != nil {
		<-ctx.Done()
		return &fleetv1.Outcome{State: sandqv1.State_CANCELLED, Message: "it was closed"}, nil
	}
	if string(spec.GetCode().GetInline()) == blocks {
		select {
		case <-f.free:
		case <-ctx.Done():
			outcome.State = sandqv1.State_CANCELLED
		}
	}
	return outcome, nil
}

func (f *fleet) started(id uuid.UUID) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.starts[id]
}

func (f *fleet) await(what string, done func() bool) {
	f.t.Helper()
	require.Eventually(f.t, done, deadline, 20*time.Millisecond, "waiting until %s", what)
}

var submitter = store.Actor{Tenant: tenant, Principal: "admin"}

// submit commits jobs and sends no notice, so the scheduler has to find them.
func (f *fleet) submit(maxAttempts int32, codes ...string) (ids []uuid.UUID) {
	var jobs []*store.Submission
	for _, code := range codes {
		spec := &fleetv1.Spec{
			Language: "python", Code: &fleetv1.Content{Inline: []byte(code), Size: int64(len(code))}, Limits: &sandqv1.Limits{Cpus: 1, MemoryMb: f.memoryMB},
		}
		jobs = append(jobs, &store.Submission{ID: store.NewID(), By: submitter, Language: "python", Spec: spec, MaxAttempts: maxAttempts})
		ids = append(ids, jobs[len(jobs)-1].ID)
	}
	require.NoError(f.t, f.store.Accept(f.t.Context(), jobs))
	return ids
}

// block returns a blocking job once it runs.
func (f *fleet) block(maxAttempts int32) uuid.UUID {
	f.t.Helper()
	id := f.submit(maxAttempts, blocks)[0]
	f.await("the job starts", func() bool { return f.started(id) > 0 })
	return id
}

func (f *fleet) query(sql string, args ...any) []string {
	conn, err := pgx.Connect(f.t.Context(), f.database)
	require.NoError(f.t, err)
	defer conn.Close(f.t.Context())
	rows, _ := conn.Query(f.t.Context(), sql, args...)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(f.t, err)
	return values
}

// story is an execution's audit trail in brief.
func (f *fleet) story(id uuid.UUID) string {
	return strings.Join(f.query(`
		SELECT concat_ws(' ', substr(type, length('execution.') + 1), body::json ->> 'attempt', body::json ->> 'worker', body::json ->> 'state')
		FROM audit_entries WHERE execution_id = $1 ORDER BY index`, id), ", ")
}

func (f *fleet) awaitEnd(ids ...uuid.UUID) {
	f.t.Helper()
	f.await("the jobs end", func() bool {
		ended, err := f.store.Ended(f.t.Context(), ids)
		return err == nil && len(ended) == len(ids)
	})
}

func (f *fleet) requireStory(id uuid.UUID, want string) {
	f.t.Helper()
	f.awaitEnd(id)
	require.Equal(f.t, want, f.story(id))
}

// runMany submits jobs and returns the check that each ran once, and has its own result.
func (f *fleet) runMany(n int) (check func()) {
	codes := make([]string, n)
	for i := range codes {
		codes[i] = fmt.Sprint("job ", i, ".")
	}
	ids := f.submit(3, codes...)
	return func() {
		f.t.Helper()
		f.awaitEnd(ids...)
		outputs := f.query(`SELECT encode(output, 'escape') FROM results WHERE id = ANY($1) ORDER BY id`, ids)
		for i, id := range ids {
			require.Equal(f.t, 1, f.started(id))
			require.Contains(f.t, outputs[i], codes[i])
		}
	}
}
