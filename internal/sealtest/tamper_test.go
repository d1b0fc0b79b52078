//go:build linux

package sealtest

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// work gives a log its entries 3 to 8. The second job's file is stored as a blob.
func (a *auditor) work() {
	a.run(&sandqv1.Job{Code: "print('honest')", EndUser: "u-1"})
	a.run(&sandqv1.Job{Code: "pass", Files: []*sandqv1.InputFile{{Path: "big", Text: strings.Repeat("x", 300<<10)}}})
}

const (
	edit    = `UPDATE audit_entries SET body = replace(body, 'SUCCEEDED', 'FAILED') WHERE tenant = LOG AND index = 5;`
	remove  = `DELETE FROM audit_entries WHERE tenant = LOG AND index = 4;`
	reorder = `
		UPDATE audit_entries SET index = -index WHERE tenant = LOG AND index IN (4, 5);
		UPDATE audit_entries SET index = 9 + index WHERE tenant = LOG AND index < 0;`
	insert = `
		UPDATE audit_entries SET index = -index WHERE tenant = LOG AND index >= 5;
		UPDATE audit_entries SET index = 1 - index WHERE tenant = LOG AND index < 0;
		INSERT INTO audit_entries (tenant, index, time, type, execution_id, body, mac)
		SELECT tenant, 5, time, type, execution_id, replace(body, '"index":4', '"index":5'), mac FROM audit_entries WHERE tenant = LOG AND index = 4;
		UPDATE audit_logs SET size = size + 1 WHERE tenant = LOG;`
	hide    = `UPDATE audit_entries SET type = 'key.created' WHERE tenant = LOG AND index = 5;`
	cutTail = `DELETE FROM audit_entries WHERE tenant = LOG AND index >= 6; UPDATE audit_logs SET size = 6 WHERE tenant = LOG;`
	rebuild = `
		UPDATE audit_tiles SET hashes = (
			SELECT string_agg(sha256('\x00' || convert_to(body, 'UTF8')), '' ORDER BY index) FROM audit_entries WHERE tenant = LOG
		) WHERE log = LOG;`
)

func TestTamperingWithSealedEntriesOrContentIsNamed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	result := func(set string) string {
		return `UPDATE results SET ` + set + ` WHERE id IN (SELECT id FROM executions WHERE tenant = LOG)`
	}
	field := func(o *fleetv1.Outcome) string { return `\x` + hex.EncodeToString(must(proto.Marshal(o))(t)) }
	for name, c := range map[string]struct{ sql, check, verify string }{
		"edit":    {edit, "entry 5 does not match its MAC", "entry 5 is not the entry that was sealed"},
		"delete":  {remove, "entry 4 is missing", "entry 4 is missing"},
		"reorder": {reorder, "entry 4 was written for another place", "entry 4 is not the entry that was sealed"},
		"insert":  {insert, "entry 5 does not match its MAC", "entry 5 is not the entry that was sealed"},
		"change code": {
			`UPDATE executions SET spec = overlay(spec PLACING 'forged' FROM position('honest' IN spec)) WHERE tenant = LOG AND end_user <> ''`,
			"entry 3 commits to something other than the code", "entry 3 commits to something other than the code",
		},
		"change a file": {`UPDATE chunks SET data = 'x' WHERE tenant = LOG`, "entry 6 commits to something other than the input_files", `entry 6 commits to other contents for its file "big"`},
		"delete a file": {`DELETE FROM blobs WHERE tenant = LOG`, "entry 6 has lost its input_files", `entry 6 commits to other contents for its file "big"`},
		"change an end user": {
			`UPDATE executions SET end_user = 'u-2' WHERE tenant = LOG AND end_user <> ''`,
			"entry 3 commits to something other than the end_user", "entry 3 commits to something other than the end_user",
		},
		"feign an erasure": {
			`WITH r AS (INSERT INTO removals VALUES (gen_random_uuid(), 2) RETURNING id) UPDATE executions SET salt = '', spec = '', removal = r.id FROM r WHERE tenant = LOG`,
			"entry 3 has lost its address", "entry 3 has lost its address",
		},
		"garble a job":           {`UPDATE executions SET spec = '\xff' WHERE tenant = LOG`, "entry 3 ", "entry 3 "},
		"cut the tail's rows":    {`DELETE FROM audit_entries WHERE tenant = LOG AND index >= 7`, "entry 7 is missing, with the 1 after it", "entry 7 is missing"},
		"hide by an entry's row": {hide, "entry 5 has a time, type or execution column", ""},
		"hide by a job's row":    {`UPDATE executions SET principal = 'nobody' WHERE tenant = LOG`, "entry 3", ""},
		"change an exit code":    {result(`summary = summary || '` + field(&fleetv1.Outcome{ExitCode: 7}) + `'`), "in its exit_code", ""},
		"add an error":           {result(`output = output || '` + field(&fleetv1.Outcome{Stderr: &fleetv1.Content{Inline: []byte("x")}}) + `'`), "in its stderr", ""},
		"change a runtime":       {result(`summary = summary || '` + field(&fleetv1.Outcome{RuntimeDigest: "sha256:ab"}) + `'`), "in its runtime_digest", ""},
		"change a worker":        {result(`worker = 'w2'`), "in its worker", ""},
		"change an end's time":   {result(`finish_time = '2001-01-01'`), "in its time", ""},
		"change the limits":      {`UPDATE executions SET limits = '' WHERE tenant = LOG`, "in its limits", ""},
		"add a label":            {`UPDATE executions SET labels = '{"a": "b"}' WHERE tenant = LOG`, "in its labels", ""},
		"invent an execution": {`
			INSERT INTO executions (id, create_time, batch_index, tenant, principal, language, end_user, address, salt, limits, spec)
			SELECT gen_random_uuid(), create_time, 0, tenant, principal, language, '', address, salt, limits, spec FROM executions WHERE tenant = LOG`,
			"no entry records its submission", "",
		},
		"add beyond the end": {
			`INSERT INTO audit_entries (tenant, index, time, type, body, mac) VALUES (LOG, 99, now(), 'key.created', '{}', '')`, "entry 99 lies outside the log", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := s.tenant(t)
			s.between(a.work)
			s.between(func() { a.superuser(c.sql) })
			a.sandq(2, c.check, "check")
			if c.verify != "" {
				a.verify(2, "NOT VERIFIED: "+c.verify, "--sealed-only")
			}
		})
	}
	t.Run("nothing", func(t *testing.T) {
		t.Parallel()
		a := s.tenant(t)
		s.between(a.work)
		a.sandq(0, "matches its seals", "check")
		a.verify(0, "It is complete")
	})
}

func TestTheSealerSignsNothingThatWasTamperedWithAndGoesOnForOthers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for name, c := range map[string]struct {
		sealedFirst bool
		sql         string
		sealed      int64
		why         string
	}{
		"edit":    {false, edit, 5, "entry 5 does not match its MAC"},
		"delete":  {false, remove, 4, "entry 4 is missing"},
		"reorder": {false, reorder, 4, "entry 4 was written for another place"},
		"insert":  {false, insert, 5, "entry 5 does not match its MAC"},
		"hide":    {false, hide, 5, "entry 5 has a time, type or execution column"},
		"undate":  {false, `UPDATE audit_entries SET time = '-infinity' WHERE tenant = LOG AND index = 5`, 5, "entry 5 has a time"},
		"borrow another log's": {false, `
			UPDATE audit_entries e SET body = o.body, mac = o.mac, type = o.type, time = o.time, execution_id = NULL
			FROM audit_entries o WHERE e.tenant = LOG AND e.index = 3 AND o.tenant = 'first' AND o.index = 3`, 3, "entry 3 was written for another place"},
		"forge": {true, `
			INSERT INTO audit_entries (tenant, index, time, type, execution_id, body, mac)
			SELECT tenant, 9, time, type, execution_id, replace(body, '"index":8', '"index":9'), mac FROM audit_entries WHERE tenant = LOG AND index = 8;
			UPDATE audit_logs SET size = 10 WHERE tenant = LOG`, 9, "entry 9 does not match its MAC"},
		"rebuild the tree":    {true, edit + rebuild, 9, "the stored tree does not match its seal"},
		"rebuild, drop seal":  {true, edit + rebuild + `DELETE FROM audit_seals WHERE log = LOG`, 0, "the stored tree does not match its seal"},
		"cut the tail":        {true, cutTail, 9, "end was cut off"},
		"cut and reseal":      {true, cutTail + `DELETE FROM audit_seals WHERE log = LOG; DELETE FROM audit_tiles WHERE log = LOG`, 0, "end was cut off"},
		"cut and write again": {true, `DELETE FROM audit_entries WHERE tenant = LOG AND index = 8; UPDATE audit_logs SET size = 8 WHERE tenant = LOG`, 9, "cut off and written anew"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := s.tenant(t)
			if c.sealedFirst {
				s.between(a.work)
			}
			s.between(func() {
				if !c.sealedFirst {
					a.work()
				}
				a.superuser(c.sql)
				must(a.API().CreateKey(t.Context(), &sandqv1.CreateKeyRequest{Principal: "admin"}))(t)
				must(a.API().CreateKey(t.Context(), &sandqv1.CreateKeyRequest{Principal: "admin"}))(t)
			})
			require.Contains(t, must(s.Store.SealFaults(t.Context()))(t)[a.log], c.why)
			require.Equal(t, c.sealed, must(s.Store.SealedSize(t.Context(), a.log))(t))
			a.sandq(2, c.why, "status")
			a.watch(2, c.why)
			a.sandq(2, c.why, "check") // This read adds an entry, which can change the reason.
			a.sandq(1, "cannot be proved", "export", "--out", a.file("bundle"))
			operator := s.operator.seal()
			require.Empty(t, operator.Fault)
			require.Contains(t, operator.StoppedLogs, a.log)
		})
	}
	t.Run("repair", func(t *testing.T) {
		t.Parallel()
		a := s.tenant(t)
		s.between(func() { a.work(); a.superuser(hide) })
		require.NotEmpty(t, a.seal().Fault)
		s.between(func() {
			a.superuser(`UPDATE audit_entries SET type = 'execution.finished' WHERE tenant = LOG AND index = 5`)
		})
		a.verify(0, "It is complete")
	})
}

func TestADroppedLogShowsEvenToASealerThatNeverSawIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := s.tenant(t)
	s.between(a.work)
	a.watch(0, "first seal seen")
	s.between(func() {
		a.superuser(`
			DELETE FROM audit_entries WHERE tenant = LOG; DELETE FROM audit_logs WHERE tenant = LOG;
			DELETE FROM audit_seals WHERE log = LOG; DELETE FROM audit_tiles WHERE log = LOG`)
		s.sealer = s.newSealer(s.Keys, false)
	})
	s.operator.sandq(2, a.log, "status")
	a.watch(2, "the log is gone, though 9 of its entries were sealed")
	s.operator.verify(0, "It is complete")

	s.between(func() {
		a.superuser(`UPDATE audit_system_entries SET body = replace(body, LOG, 'other')`)
		s.sealer = s.newSealer(s.Keys, false)
	})
	s.operator.sandq(2, "the system log cannot be trusted: entry", "status")
}
