//go:build linux

package sealtest

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sandq-dev/sandq/audit/bundle"
	"github.com/sandq-dev/sandq/audit/signing"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (a *auditor) read(name string) string { return string(must(os.ReadFile(a.file(name)))(a.t)) }

// now is by the clock that dates entries.
func (a *auditor) now() string {
	var now time.Time
	require.NoError(a.t, a.site.sql.QueryRow(a.t.Context(), `SELECT clock_timestamp()`).Scan(&now))
	return now.UTC().Format(time.RFC3339Nano)
}

// retain sets the retention, and dates all later entries two days ahead.
func (a *auditor) retain(flags ...string) {
	a.sandq(0, "", append([]string{"retention", "set"}, flags...)...)
	a.superuser(`UPDATE audit_logs SET last_time = now() + interval '2 days' WHERE tenant = LOG`)
}

// expire has all go that is older than a time, but for what is held, whatever the retention is.
func (a *auditor) expire(before string, entries bool) {
	a.superuser(fmt.Sprintf(`
		INSERT INTO retention (tenant) VALUES (LOG) ON CONFLICT DO NOTHING;
		UPDATE retention SET content_period = now() - '%[1]s', entry_period = CASE WHEN %[2]t THEN now() - '%[1]s' END,
			effective_time = now(), due_time = now() WHERE tenant = LOG`, before, entries))
	require.Eventually(a.t, func() (done bool) {
		must(a.site.Store.Expire(a.t.Context()))(a.t)
		err := a.site.sql.QueryRow(a.t.Context(), `SELECT due_time > now() + interval '30 minutes' FROM retention WHERE tenant = $1`, a.log).Scan(&done)
		return err == nil && done
	}, time.Minute, 10*time.Millisecond)
}

func TestABundleProvesWhatItSaysAndDisclosesNoMore(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := s.tenant(t)
	a.run(&sandqv1.Job{Code: "print('before')"})
	start := a.now()
	id := a.run(&sandqv1.Job{Code: "print('within')", Stdin: strings.Repeat("long", 1000), Args: []string{"-n"}, Labels: map[string]string{"a": "b"}})
	end := a.now()
	a.run(&sandqv1.Job{Code: "print('after')"})
	disclosed := func(file string) (words []string) {
		for _, word := range []string{"before", "within", "after"} {
			if strings.Contains(a.read(file), "print('"+word) {
				words = append(words, word)
			}
		}
		return words
	}

	a.verify(0, "VERIFIED: 13 entries")
	require.Equal(t, []string{"before", "within", "after"}, disclosed("bundle"))
	require.Contains(t, a.verify(0, "VERIFIED: 3 entries", "--since", start, "--until", end), "no entry is missing from "+start+" until just before")
	require.Equal(t, []string{"within"}, disclosed("bundle"))
	a.verify(0, "VERIFIED: 0 entries", "--until", "2001-01-01")
	a.verify(0, "until just before", "--since", a.now(), "--until", a.now())
	a.verify(0, "exported without content", "--without-content")
	require.Empty(t, disclosed("bundle"))
	require.NotContains(t, a.verify(0, "proves inclusion only", "--label", "a=b"), "It is complete")
	require.Equal(t, []string{"within"}, disclosed("bundle"))

	a.sandq(0, "", "receipt", id, "--out", a.file("receipt"))
	a.sandq(0, "VERIFIED: 3 entries", "verify", a.file("receipt"))
	require.Equal(t, []string{"within"}, disclosed("receipt"))
	require.NotContains(t, a.read("receipt"), "127.0.0.1")
	require.Less(t, len(a.read("receipt")), 4000, "less than its input alone")
	require.Equal(t, codes.NotFound, status.Code(s.operator.AuditReceipt(t.Context(), id, &bytes.Buffer{})))

	key := a.key
	for _, saved := range []string{"\ufeff" + key + "\r\n", must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(key + "\r\n"))(t)} {
		a.key = a.file("key")
		require.NoError(t, os.WriteFile(a.key, []byte(saved), 0o600))
		a.sandq(0, "VERIFIED", "verify", a.file("receipt"))
	}
	a.key = a.secret
	require.NotContains(t, a.sandq(1, "not a public key", "verify", a.file("receipt")), a.secret)
}

func TestLawfulRemovalLeavesEveryProofValid(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a, ctx := s.tenant(t), t.Context()
	a.work()
	held := a.run(&sandqv1.Job{Code: "print('held')"})
	old := a.run(&sandqv1.Job{Code: "print('old')"})
	a.sandq(0, "", "list", "--end-user", "u-1")
	erased := a.run(&sandqv1.Job{Code: "print('secret')", EndUser: "u-1"})
	end := a.now()
	a.verify(0, "VERIFIED")
	a.watch(0, "OK")

	must(a.API().CreateHold(ctx, &sandqv1.CreateHoldRequest{Scope: &sandqv1.HoldScope{ExecutionIds: []string{held}}, Reason: "case 7"}))(t)
	must(a.API().EraseContent(ctx, &sandqv1.EraseContentRequest{EndUser: "u-1", Reason: "request 9"}))(t)
	a.verify(0, "11 values erased, and 0 expired", "--until", end)
	require.NotRegexp(t, "secret|u-1", a.read("bundle"))
	a.sandq(0, "", "receipt", erased, "--out", a.file("receipt"))
	a.sandq(0, "values erased", "verify", a.file("receipt"))
	a.sandq(0, "0 entries and 11 values", "check")

	a.retain("--content", "1d", "--entries", "1d")
	a.expire(end, false)
	require.Regexp(t, `11 values erased, and [1-9]\d* expired`, a.verify(0, "It is complete"))
	a.sandq(0, "matches its seals", "check")
	a.sandq(0, "", "receipt", old, "--out", a.file("receipt"))
	a.sandq(0, "kept to a retention", "verify", a.file("receipt"))
	a.expire(end, true)
	a.verify(0, "It is complete, but for what has expired")
	require.Contains(t, a.read("bundle"), "print('held')")
	a.verify(0, "It is complete", "--since", end)
	a.sandq(0, "matches its seals", "check")
	a.watch(0, "OK")

	a.superuser(`DELETE FROM audit_entries WHERE tenant = LOG AND index = 10`)
	a.verify(2, "entry 10 is missing")
	a.sandq(2, "entry 10 is missing, and no expiry", "check")
}

func TestEachKindOfErasureLeavesEveryProofValid(t *testing.T) {
	t.Parallel()
	a := newSite(t).tenant(t)
	a.work()
	labelled := a.run(&sandqv1.Job{Code: "print('secret')", Labels: map[string]string{"study": "secret"}, Stdin: strings.Repeat("secret", 50_000)})
	named := a.run(&sandqv1.Job{Code: "print('secret')", ColdStart: true})
	a.sandq(0, "", "list", "--label", "study=secret")
	for id, flag := range map[string]string{labelled: "--label=study=secret", named: "--execution=" + named} {
		a.sandq(0, "Executions erased: 1", "erase", flag, "--yes")
		a.verify(0, "It is complete")
		a.verify(0, "values erased", "--execution", id)
		a.sandq(0, "", "receipt", id, "--out", a.file("receipt"))
		a.sandq(0, "values erased", "verify", a.file("receipt"))
		a.sandq(0, "matches its seals", "check")
		a.watch(0, "OK")
	}
	a.verify(0, "values erased")
	require.NotContains(t, a.read("bundle"), "secret")
}

func TestTheSuperuserCannotPassADeletionOffAsAnExpiry(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for name, c := range map[string]struct {
		prepare func(*auditor)
		entries bool
		problem string
	}{
		"no retention":    {func(*auditor) {}, true, "entry 0 is missing"},
		"content only":    {func(*auditor) {}, false, "entry 3 has lost its address"},
		"a longer period": {func(a *auditor) { a.retain("--content", "1d", "--entries", "3d") }, true, "entry 0 is missing"},
		"a period called off": {func(a *auditor) {
			a.retain("--content", "1d")
			a.retain("--content", "forever")
		}, false, "entry 3 has lost its address"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := s.tenant(t)
			s.between(a.work)
			c.prepare(a)
			a.expire(a.now(), c.entries)
			a.verify(2, c.problem)
			a.sandq(2, c.problem, "check")
		})
	}
	t.Run("a backdated entry", func(t *testing.T) {
		t.Parallel()
		a := s.tenant(t)
		s.between(a.work)
		a.retain("--content", "1d", "--entries", "1d")
		a.superuser(`UPDATE audit_entries SET time = '2001-01-01' WHERE tenant = LOG AND index = 0`)
		a.expire("2002-01-01", true)
		a.sandq(2, "entry 0 has a time", "check")
	})
}

// A stall is a reader that does something else once it has its first bytes.
type stall struct {
	bytes.Buffer
	meanwhile func()
}

func (s *stall) Write(p []byte) (int, error) {
	if s.Len() == 0 && len(p) > 0 {
		s.meanwhile()
	}
	return s.Buffer.Write(p)
}

func TestAnErasureDuringAnExportIsProvedByALaterSeal(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a, ctx := s.tenant(t), t.Context()
	// More than gRPC sends ahead of its reader, and then more entries than are read at once.
	a.run(&sandqv1.Job{Code: "pass", StdinBytes: make([]byte, 16<<20)})
	for range 20 {
		a.run(&sandqv1.Job{Code: "pass"})
	}
	a.run(&sandqv1.Job{Code: "print('secret')", EndUser: "u-1"})
	out := &stall{meanwhile: func() { must(a.API().EraseContent(ctx, &sandqv1.EraseContentRequest{EndUser: "u-1"}))(t) }}
	require.NoError(t, a.AuditBundle(ctx, &sandqv1.ExportAuditBundleRequest{}, out))
	require.True(t, bytes.Contains(out.Bytes(), []byte(`{"later_seal":`)))
	require.Positive(t, must(bundle.Verify(out, must(signing.NewTrust(a.key))(t)))(t).ErasedValues)
}
