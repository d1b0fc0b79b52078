//go:build linux

package gateway

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func jobFor(endUser string) *sandqv1.Job {
	return &sandqv1.Job{Language: "python", Code: "print(1)", EndUser: endUser, Labels: map[string]string{"of": endUser}}
}

func (r *rig) ranToEnd(job *sandqv1.Job) string {
	id := r.submit(job)
	r.finish(id, printed("1"))
	return id
}

func (r *rig) eraseContent(request *sandqv1.EraseContentRequest) *sandqv1.EraseContentResponse {
	return must(r.api.EraseContent(r.admin, request))(r.t)
}

func (r *rig) placeHold(scope *sandqv1.HoldScope) string {
	return must(r.api.CreateHold(r.admin, &sandqv1.CreateHoldRequest{Scope: scope, Reason: "case 1"}))(r.t).Id
}

func (r *rig) releaseHold(id string) {
	must(r.api.ReleaseHold(r.admin, &sandqv1.ReleaseHoldRequest{Id: id}))(r.t)
}

// pretendSealed stands in for the scheduler's sealer, as far as expiry can tell.
func (r *rig) pretendSealed() {
	r.exec(`INSERT INTO audit_seals (log, size) SELECT tenant, size FROM audit_logs ON CONFLICT (log) DO UPDATE SET size = excluded.size`)
}

// expireAll makes all content overdue, and the entries too if asked, and sees a pass through.
func (r *rig) expireAll(entries bool) {
	r.exec(`
		INSERT INTO retention (tenant, content_period, entry_period, effective_time, due_time)
		VALUES ($1, '0', CASE WHEN $2 THEN interval '0' END, now(), now())
		ON CONFLICT (tenant) DO UPDATE SET content_period = '0', entry_period = excluded.entry_period, effective_time = now(), due_time = now()`,
		tenant, entries)
	r.eventually(func() bool {
		must(r.store.Expire(r.t.Context()))(r.t)
		return r.count("retention WHERE due_time > now() + interval '30 minutes'") == 1
	})
	r.awaitCollected()
}

func (r *rig) awaitCollected() {
	r.eventually(func() bool {
		must(r.store.Collect(r.t.Context()))(r.t)
		return r.count("released") == 0
	})
}

func (r *rig) hasContent(id string) bool {
	return r.count("executions WHERE id = $1 AND salt <> ''", id) == 1
}

func (r *rig) entriesAbout(id string) int {
	return r.count("audit_entries WHERE execution_id = $1", id)
}

func eventsOfType[E interface{ Type() string }](r *rig) (events []E) {
	var event E
	rows, _ := r.sql.Query(r.t.Context(), "SELECT body FROM audit_entries WHERE type = $1 ORDER BY index", event.Type())
	for _, body := range must(pgx.CollectRows(rows, pgx.RowTo[[]byte]))(r.t) {
		var event E
		require.NoError(r.t, json.Unmarshal(body, &event))
		events = append(events, event)
	}
	return events
}

// requireUsageOfTombstones checks the tenant's usage once no content is left.
func (r *rig) requireUsageOfTombstones() {
	var stored, left int
	require.NoError(r.t, r.sql.QueryRow(r.t.Context(), `
		SELECT stored, (SELECT coalesce(sum(octet_length(summary)), 0) FROM results) FROM audit_logs WHERE tenant = $1`, tenant).Scan(&stored, &left))
	require.Equal(r.t, left, stored)
}

// columnsWithMarker searches every column of every table there is, and inside whatever is compressed.
func (r *rig) columnsWithMarker() (found []string) {
	decoder := must(zstd.NewReader(nil))(r.t)
	defer decoder.Close()
	rows, _ := r.sql.Query(r.t.Context(), `SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()`)
	for _, table := range must(pgx.CollectRows(rows, pgx.RowTo[string]))(r.t) {
		rows, _ := r.sql.Query(r.t.Context(), "SELECT * FROM "+pgx.Identifier{table}.Sanitize())
		for _, row := range must(pgx.CollectRows(rows, pgx.RowToMap))(r.t) {
			for column, value := range row {
				text := fmt.Appendf(nil, "%s", value)
				if plain, err := decoder.DecodeAll(text, nil); err == nil {
					text = plain
				}
				if bytes.Contains(text, []byte(marker)) {
					found = append(found, table+"."+column)
				}
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
