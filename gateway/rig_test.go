//go:build linux

package gateway

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/internal/bus"
	"github.com/sandq-dev/sandq/internal/bus/embedded"
	"github.com/sandq-dev/sandq/internal/devstack/postgres/postgrestest"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestMain(m *testing.M) { postgrestest.Main(m) }

const (
	tenant     = "acme"
	workerName = "worker-1"
	patience   = 30 * time.Second
)

// A rig is a gateway on real Postgres and NATS. The test plays the scheduler, so that it decides
// when and how each job ends.
type rig struct {
	*node
	t     *testing.T
	sql   *pgxpool.Pool
	store *store.Store
	keys  *keyring.Keyring
	nats  *embedded.Server
	bus   *bus.Bus
	lease *store.Lease
	// secret is the key of the first tenant's admin, and admin a context that carries it.
	secret string
	admin  context.Context
}

// A node is one running gateway.
type node struct {
	gateway *Gateway
	conn    *grpc.ClientConn
	api     sandqv1.SandqServiceClient
	url     string
	stop    func()
}

func newRig(t *testing.T) *rig {
	t.Helper()
	return newRigOn(t, postgrestest.Database(t))
}

func newRigOn(t *testing.T, database string) *rig {
	t.Helper()
	r, ctx := &rig{t: t, keys: keyring.New()}, t.Context()
	require.NoError(t, store.Migrate(ctx, database))
	r.store = must(store.Open(ctx, database, r.keys))(t)
	t.Cleanup(r.store.Close)
	r.sql = must(pgxpool.New(ctx, database))(t)
	t.Cleanup(r.sql.Close)
	r.nats = must(embedded.Start(t.TempDir()))(t)
	t.Cleanup(r.nats.Close)
	r.bus = must(r.nats.Connect(slog.New(slog.DiscardHandler)))(t)
	t.Cleanup(r.bus.Close)
	r.lease = must(r.store.AcquireLease(ctx, "test", time.Hour))(t)
	r.secret = must(Bootstrap(ctx, r.store, tenant))(t)
	r.admin = r.as(r.secret)
	r.node = r.startGateway()
	return r
}

func (r *rig) startGateway() *node {
	t := r.t
	grpcListener, httpListener := must(net.Listen("tcp", "127.0.0.1:0"))(t), must(net.Listen("tcp", "127.0.0.1:0"))(t)
	g := New(Config{Store: r.store, Bus: r.bus, Keys: r.keys, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	ctx, cancel := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- g.Serve(ctx, grpcListener, httpListener) }()
	conn := must(grpc.NewClient(grpcListener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(sandqv1.MaxReplyBytes))))(t)
	n := &node{gateway: g, conn: conn, api: sandqv1.NewSandqServiceClient(conn), url: "http://" + httpListener.Addr().String()}
	n.stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, <-served)
	})
	t.Cleanup(func() {
		assert.NoError(t, conn.Close())
		n.stop()
	})
	return n
}

func must[T any](value T, err error) func(require.TestingT) T {
	return func(t require.TestingT) T {
		require.NoError(t, err)
		return value
	}
}

func errorOf[T any](_ T, err error) error { return err }

func requireStatus(t *testing.T, err error, code codes.Code, words ...string) {
	t.Helper()
	require.Equal(t, code, status.Code(err), "%v", err)
	for _, word := range words {
		require.ErrorContains(t, err, word)
	}
}

func requireSame(t *testing.T, want, got proto.Message) {
	t.Helper()
	require.True(t, proto.Equal(want, got), "want %v\n got %v", want, got)
}

// later runs a call in the background, and returns what collects its outcome.
func later[T any](call func() (T, error)) func() (T, error) {
	var value T
	var err error
	var running sync.WaitGroup
	running.Go(func() { value, err = call() })
	return func() (T, error) {
		running.Wait()
		return value, err
	}
}

func (r *rig) as(secret string) context.Context {
	ctx, cancel := context.WithTimeout(r.t.Context(), 4*patience)
	r.t.Cleanup(cancel)
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+secret)
}

func (r *rig) newKey(name string, granted ...sandqv1.Role) *sandqv1.Key {
	must(r.api.CreatePrincipal(r.admin, &sandqv1.CreatePrincipalRequest{Name: name, Roles: granted}))(r.t)
	return must(r.api.CreateKey(r.admin, &sandqv1.CreateKeyRequest{Principal: name}))(r.t)
}

func (r *rig) principal(name string, granted ...sandqv1.Role) context.Context {
	return r.as(r.newKey(name, granted...).Secret)
}

func (r *rig) otherTenant() context.Context {
	return r.as(must(r.api.CreateTenant(r.admin, &sandqv1.CreateTenantRequest{Name: "other"}))(r.t).AdminKey.Secret)
}

func python(code string) *sandqv1.Job { return &sandqv1.Job{Language: "python", Code: code} }

func inline(text string) *fleetv1.Content {
	return &fleetv1.Content{Inline: []byte(text), Size: int64(len(text))}
}

func printed(text string) *fleetv1.Outcome {
	return &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Stdout: inline(text)}
}

func (r *rig) submit(job *sandqv1.Job) string {
	return must(r.api.SubmitExecution(r.admin, job))(r.t).Id
}

func (r *rig) get(id string) *sandqv1.Execution {
	return must(r.api.GetExecution(r.admin, &sandqv1.GetExecutionRequest{Id: id}))(r.t)
}

func (r *rig) count(from string, args ...any) (n int) {
	require.NoError(r.t, r.sql.QueryRow(r.t.Context(), "SELECT count(*) FROM "+from, args...).Scan(&n))
	return n
}

func (r *rig) exec(sql string, args ...any) {
	must(r.sql.Exec(r.t.Context(), sql, args...))(r.t)
}

func (r *rig) eventually(condition func() bool) {
	require.Eventually(r.t, condition, patience, 2*time.Millisecond)
}

// awaitQueued returns the id of the one job in the queue, once there is one.
func (r *rig) awaitQueued() (id string) {
	r.eventually(func() bool { return r.sql.QueryRow(r.t.Context(), "SELECT id::text FROM queue").Scan(&id) == nil })
	return id
}

// assign gives a job its first attempt, and returns what the worker would be sent.
func (r *rig) assign(id string) *fleetv1.Spec {
	assignment := &store.Assignment{
		Job:     store.QueuedJob{ID: uuid.MustParse(id), Line: store.Line{Tenant: tenant}, Attempt: 1, Assignment: 1},
		Runtime: "sha256:1",
	}
	worker := store.Worker{ID: store.NewID(), Offer: &fleetv1.Offer{Name: workerName}}
	step := &store.Step{Handouts: []store.Handout{{Worker: worker, Assignments: []*store.Assignment{assignment}}}}
	require.NoError(r.t, r.lease.Commit(r.t.Context(), step))
	require.NotNil(r.t, assignment.Spec, "the job was not waiting")
	spec := &fleetv1.Spec{}
	require.NoError(r.t, proto.Unmarshal(assignment.Spec, spec))
	return spec
}

// record commits the end of an assigned job, and returns the notice without sending it.
func (r *rig) record(id string, outcome *fleetv1.Outcome) *fleetv1.Finished {
	e := &store.Ending{ID: uuid.MustParse(id), Tenant: tenant, Attempt: 1, Worker: workerName, Outcome: outcome}
	require.NoError(r.t, r.sql.QueryRow(r.t.Context(), "SELECT batch_id FROM queue WHERE id = $1", id).Scan(&e.Batch))
	require.NoError(r.t, r.lease.Commit(r.t.Context(), &store.Step{Endings: []*store.Ending{e}}))
	if e.Batch != uuid.Nil {
		return &fleetv1.Finished{BatchIds: [][]byte{e.Batch[:]}}
	}
	return &fleetv1.Finished{Executions: []*fleetv1.FinishedExecution{
		{ExecutionId: e.ID[:], Outcome: outcome, Attempt: 1, Worker: workerName, FinishTime: timestamppb.New(e.FinishTime)},
	}}
}

func (r *rig) finish(id string, outcome *fleetv1.Outcome) {
	r.assign(id)
	r.bus.Finished(r.record(id, outcome))
}
