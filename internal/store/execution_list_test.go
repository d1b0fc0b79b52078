//go:build linux

package store

import (
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/internal/devstack/postgres/postgrestest"
	"github.com/sandq-dev/sandq/internal/keyring"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

type listedRow struct {
	id, batch                                 uuid.UUID
	tenant, principal, language, endUser, run string
	state                                     sandqv1.State
}

func (r listedRow) insert(t *testing.T, db *Store, position int) {
	t.Helper()
	summary, err := proto.Marshal(&fleetv1.Outcome{State: r.state})
	require.NoError(t, err)
	_, err = db.pool.Exec(t.Context(), `
		WITH e AS (
			INSERT INTO executions (id, create_time, batch_id, batch_index, tenant, principal, language, end_user, labels, address, salt, limits, spec)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, '', '', '', '')),
		q AS (
			INSERT INTO queue (id, tenant, lane, worker, cpus, memory_mb, max_attempts, spec_mac, runtime)
			SELECT $1, $5, CASE $10::smallint WHEN 1 THEN 2 ELSE 0 END, CASE $10 WHEN 3 THEN 'w' ELSE '' END, 1, 1, 1, '', '' WHERE $10 < 4)
		INSERT INTO results (id, state, summary, finish_time, completion, attempt, worker, output) SELECT $1, $10, $11, now(), 0, 1, 'w', '' WHERE $10 >= 4`,
		r.id, CreateTime(r.id), r.batch, position, r.tenant, r.principal, r.language, r.endUser, map[string]string{"run": r.run}, int16(r.state), summary)
	require.NoError(t, err)
}

func (r listedRow) within(scope Scope) bool {
	return r.tenant == scope.Tenant && (scope.Principal == "" || r.principal == scope.Principal)
}

func (r listedRow) matches(f ExecutionFilter) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(f.Principal, r.principal) && is(f.Language, r.language) && is(f.EndUser, r.endUser) && is(f.Labels["run"], r.run) &&
		(f.Batch == uuid.Nil || f.Batch == r.batch) && (f.States == nil || slices.Contains(f.States, r.state)) &&
		(f.Start == nil || !CreateTime(r.id).Before(*f.Start)) && (f.End == nil || CreateTime(r.id).Before(*f.End))
}

func TestASearchThatRunsOutOfTimeGoesOnWhereItStopped(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), postgrestest.Database(t)
	require.NoError(t, Migrate(ctx, url))
	db, err := Open(ctx, url, keyring.New())
	require.NoError(t, err)
	defer db.Close()
	var rows []listedRow
	batch := NewID()
	for i := range 60 {
		r := listedRow{
			id: NewID(), batch: []uuid.UUID{batch, uuid.Nil}[i%2], tenant: []string{"other", "t"}[min(i%11, 1)], principal: []string{"ann", "bob"}[i%3%2],
			language: []string{"go", "bash", "python"}[min(i%13, 2)], endUser: []string{"u", ""}[i%5%2], run: []string{"a", "b", "c"}[min(i/5, 2)],
			state: sandqv1.State(1 + i%7),
		}
		r.insert(t, db, i)
		rows = slices.Insert(rows, 0, r)
	}
	// With no time at all, a page ends after two strides.
	page := func(scope Scope, f ExecutionFilter, stride, limit int) ([]Execution, uuid.UUID, error) {
		return (&listing{store: db, scope: scope, ExecutionFilter: f, stride: stride}).page(ctx, limit)
	}

	found, reached, err := page(Scope{Tenant: "t"}, ExecutionFilter{Language: "javascript"}, 2, 9)
	require.NoError(t, err)
	require.Empty(t, found)
	require.Equal(t, rows[3].id, reached)
	for _, rare := range []ExecutionFilter{{Language: "go"}, {Labels: map[string]string{"run": "a"}}, {States: []sandqv1.State{sandqv1.State_TIMED_OUT}}} {
		found, reached, err = page(Scope{Tenant: "t"}, rare, 9, 20)
		require.NoError(t, err)
		require.NotEmpty(t, found)
		require.Zero(t, reached, "an index finds all of %+v at once", rare)
	}

	rapid.Check(t, func(t *rapid.T) {
		scope, f := Scope{Tenant: "t"}, ExecutionFilter{}
		like, states := rapid.SampledFrom(rows).Draw(t, "like"), rapid.Map(rapid.IntRange(1, 8), func(n int) sandqv1.State { return sandqv1.State(n) })
		moment := func() *time.Time { return new(CreateTime(rapid.SampledFrom(rows).Draw(t, "time").id)) }
		filters := []func(){
			func() { scope.Principal = "bob" },
			func() { f.Principal = like.principal },
			func() { f.Language = like.language },
			func() { f.EndUser = "u" },
			func() { f.Batch = batch },
			func() { f.Labels = map[string]string{"run": like.run} },
			func() { f.States = rapid.SliceOfN(states, 1, 3).Draw(t, "states") },
			func() { f.Start = moment() },
			func() { f.End = moment() },
		}
		for range rapid.IntRange(1, 3).Draw(t, "filters") {
			rapid.SampledFrom(filters).Draw(t, "filter")()
		}
		var want, got []uuid.UUID
		for _, r := range rows {
			if r.within(scope) && r.matches(f) {
				want = append(want, r.id)
			}
		}
		stride, limit := rapid.IntRange(4, 20).Draw(t, "stride"), rapid.IntRange(3, 20).Draw(t, "limit")
		for more := true; more; more = f.Before != uuid.Nil {
			found, reached, err := page(scope, f, stride, limit)
			require.NoError(t, err)
			require.True(t, reached == uuid.Nil || slices.ContainsFunc(rows, func(r listedRow) bool { return r.id == reached && r.within(scope) }))
			got = append(got, column(found, func(e Execution) uuid.UUID { return uuid.MustParse(e.Head.GetId()) })...)
			if f.Before = reached; len(found) == limit {
				f.Before = got[len(got)-1]
			}
		}
		require.Equal(t, want, got)
	})
}
