//go:build linux

package sealtest

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/client"
	"github.com/sandq-dev/sandq/gateway"
	"github.com/sandq-dev/sandq/internal/bus/embedded"
	"github.com/sandq-dev/sandq/internal/cli"
	"github.com/sandq-dev/sandq/internal/devstack/postgres/postgrestest"
	"github.com/sandq-dev/sandq/internal/install"
	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/scheduler/seal"
)

func TestMain(m *testing.M) { postgrestest.Main(m) }

func must[T any](value T, err error) func(require.TestingT) T {
	return func(t require.TestingT) T {
		require.NoError(t, err)
		return value
	}
}

// A site is an installation without workers. Its sealer runs often, and never during between.
type site struct {
	install.Installation
	t                *testing.T
	sql              *pgxpool.Pool
	lease            *store.Lease
	keyring, address string
	operator         *auditor

	turn   sync.Mutex
	sealer *seal.Sealer
}

func newSite(t *testing.T) *site {
	t.Helper()
	ctx, database := t.Context(), postgrestest.Database(t)
	s := &site{t: t, keyring: filepath.Join(t.TempDir(), "keyring")}
	s.Installation = must(install.Ensure(ctx, database, s.keyring, "first"))(t)
	t.Cleanup(s.Store.Close)
	s.sql = must(pgxpool.New(ctx, database))(t)
	t.Cleanup(s.sql.Close)
	s.lease = must(s.Store.AcquireLease(ctx, "test", time.Hour))(t)
	s.address = s.startGateway(s.Keys)
	s.operator = s.auditor(t, "first", s.AdminKey)

	s.sealer = s.newSealer(s.Keys, true)
	var sealing sync.WaitGroup
	t.Cleanup(sealing.Wait)
	sealing.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(40 * time.Millisecond) {
			s.between(func() {})
		}
	})
	return s
}

func (s *site) newSealer(keys *keyring.Keyring, remembers bool) *seal.Sealer {
	config := seal.Config{Store: s.Store, Keys: keys, Logger: slog.New(slog.NewTextHandler(s.t.Output(), nil))}
	if remembers {
		config.MemoryFile = s.keyring + ".last-seal"
	}
	return seal.New(config)
}

// between does something between two runs of the sealer.
func (s *site) between(act func()) {
	s.turn.Lock()
	defer s.turn.Unlock()
	act()
	// The first may only take up what another sealer did.
	for range 2 {
		assert.NoError(s.t, s.sealer.Seal(context.WithoutCancel(s.t.Context())))
	}
}

func (s *site) startGateway(keys *keyring.Keyring) (address string) {
	t, log := s.t, slog.New(slog.NewTextHandler(s.t.Output(), nil))
	nats := must(embedded.Start(t.TempDir()))(t)
	t.Cleanup(nats.Close)
	bus := must(nats.Connect(log))(t)
	t.Cleanup(bus.Close)
	grpcListener, httpListener := must(net.Listen("tcp", "127.0.0.1:0"))(t), must(net.Listen("tcp", "127.0.0.1:0"))(t)
	served := make(chan error)
	go func() {
		served <- gateway.New(gateway.Config{Store: s.Store, Bus: bus, Keys: keys, Logger: log}).Serve(t.Context(), grpcListener, httpListener)
	}()
	t.Cleanup(func() { assert.NoError(t, <-served) })
	return grpcListener.Addr().String()
}

// An auditor has every role in one tenant, and the public key as it was at the start.
type auditor struct {
	*client.Client
	site                           *site
	t                              *testing.T
	log, secret, address, key, dir string
}

func (s *site) auditor(t *testing.T, log, secret string) *auditor {
	t.Helper()
	c := must(client.New(client.Config{Address: s.address, APIKey: secret}))(t)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return &auditor{c, s, t, log, secret, s.address, s.Keys.Signer().Key(), t.TempDir()}
}

// tenant makes a log that begins with three entries.
func (s *site) tenant(t *testing.T) *auditor {
	t.Helper()
	name := uuid.NewString()
	return s.auditor(t, name, must(s.operator.API().CreateTenant(t.Context(), &sandqv1.CreateTenantRequest{Name: name}))(t).AdminKey.Secret)
}

// run adds three entries, as a scheduler and a worker would.
func (a *auditor) run(job *sandqv1.Job) string {
	job.Language = "python"
	id := uuid.MustParse(must(a.Submit(a.t.Context(), job))(a.t).Id)
	handout := store.Handout{
		Worker:      store.Worker{ID: store.NewID(), Offer: &fleetv1.Offer{Name: "w1"}},
		Assignments: []*store.Assignment{{Job: store.QueuedJob{ID: id, Line: store.Line{Tenant: a.log}, Attempt: 1, Assignment: 1}}},
	}
	outcome := &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Stdout: &fleetv1.Content{Inline: []byte("done\n"), Size: 5}}
	ending := &store.Ending{ID: id, Tenant: a.log, Attempt: 1, Worker: "w1", Outcome: outcome}
	require.NoError(a.t, a.site.lease.Commit(a.t.Context(), &store.Step{Handouts: []store.Handout{handout}}))
	require.NoError(a.t, a.site.lease.Commit(a.t.Context(), &store.Step{Endings: []*store.Ending{ending}}))
	require.True(a.t, ending.Recorded)
	return id.String()
}

// superuser runs statements in one transaction, with LOG standing for the auditor's.
func (a *auditor) superuser(sql string) {
	a.t.Helper()
	must(a.site.sql.Exec(a.t.Context(), strings.ReplaceAll(sql, "LOG", "'"+a.log+"'"), pgx.QueryExecModeSimpleProtocol))(a.t)
}

func (a *auditor) seal() *sandqv1.AuditSeal {
	return must(a.API().GetAuditSeal(a.t.Context(), &sandqv1.GetAuditSealRequest{}))(a.t)
}

// sandq runs `sandq audit`, requires a status and some words of it, and returns all that it printed.
func (a *auditor) sandq(status int, words string, args ...string) string {
	a.t.Helper()
	if args[0] != "verify" {
		args = append(args, "--address", a.address, "--api-key", a.secret)
	}
	if args[0] == "verify" || args[0] == "watch" {
		args = append(args, "--key", a.key)
	}
	var out bytes.Buffer
	root := cli.NewRoot()
	root.SetArgs(append([]string{"audit"}, args...))
	root.SetOut(&out)
	root.SetErr(&out)
	got := 0
	if err := root.Execute(); err != nil {
		out.WriteString(err.Error())
		exit := cli.ExitStatus(1)
		errors.As(err, &exit)
		got = int(exit)
	}
	require.Equal(a.t, status, got, "%s: %s", args[0], &out)
	require.Contains(a.t, out.String(), words, args[0])
	return out.String()
}

func (a *auditor) file(name string) string { return filepath.Join(a.dir, name) }

// verify exports a bundle first.
func (a *auditor) verify(status int, words string, flags ...string) string {
	a.t.Helper()
	a.sandq(0, "", append([]string{"export", "--out", a.file("bundle")}, flags...)...)
	return a.sandq(status, words, "verify", a.file("bundle"))
}

func (a *auditor) watch(status int, words string, flags ...string) string {
	a.t.Helper()
	return a.sandq(status, words, append([]string{"watch", a.file("seals"), "--once"}, flags...)...)
}
