//go:build linux

package sealtest

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/keyring"
	"github.com/sandq-dev/sandq/internal/sealed"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func eachTable(statement string) string {
	return fmt.Sprintf(`DO $$ DECLARE t name; BEGIN
		FOR t IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP EXECUTE format('%s', t); END LOOP;
	END $$`, statement)
}

var (
	backUp  = `CREATE SCHEMA backup;` + eachTable(`CREATE TABLE backup.%1$I AS TABLE %1$I`)
	restore = `SET LOCAL session_replication_role = replica;` + eachTable(`DELETE FROM %1$I; INSERT INTO %1$I OVERRIDING SYSTEM VALUE TABLE backup.%1$I`)
)

// setBack backs up a log of 9 entries, has a watcher see it at 9 and at 16, and restores it.
func setBack(s *site, also func()) *auditor {
	a := s.tenant(s.t)
	s.between(a.work)
	s.between(func() { a.superuser(backUp) })
	a.watch(0, "9 entries sealed")
	s.between(a.work)
	a.verify(0, "VERIFIED: 16 entries")
	a.watch(0, "extends the bundle's", "--bundle", a.file("bundle"))
	s.between(func() {
		a.superuser(restore)
		also()
	})
	return a
}

func TestASilentRollbackIsCaughtByWatchThoughItVerifies(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := setBack(s, func() { s.sealer = s.newSealer(s.Keys, false) })
	a.watch(2, "rolled back from 16 entries to 9")
	s.between(func() { a.work(); a.work() })
	a.watch(2, "not those that were seen")
	a.sandq(2, "different histories", "watch", a.file("other"), "--once", "--bundle", a.file("bundle"))
	a.verify(0, "That the log was never rolled back")
}

func TestARestoreStopsTheSealerUntilItIsDeclaredAndWatchStillAlerts(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a := setBack(s, func() {})
	a.sandq(2, "gone back in time", "status")
	s.between(func() { s.sealer = s.newSealer(s.Keys, true) })
	a.sandq(2, "sandq new-epoch", "status")
	a.watch(2, "ALARM: the log has been rolled back")

	// Twice from one backup, since the second must not repeat the first one's epoch.
	for _, reason := range []string{"a disk failed", "another disk failed"} {
		var epoch string
		s.between(func() {
			a.superuser(restore)
			epoch = must(s.newSealer(s.Keys, false).NewEpoch(t.Context(), reason))(t)
		})
		alert := a.watch(3, reason)
		require.Contains(t, alert, "the first 9 are proved")
		require.Regexp(t, `At least \d+ entr\w+ \w+ lost, from entry 9 on(?s).*--accept-epoch `+regexp.QuoteMeta(epoch), alert)
		a.watch(3, "RESTORED", "--accept-epoch", "another")
		a.watch(0, "the restore is accepted", "--accept-epoch", epoch)
		a.verify(0, reason)
		a.watch(0, "OK")
		a.sandq(0, "matches its seals", "check")
	}
	s.between(func() { a.superuser(restore) })
	a.sandq(2, "gone back in time", "status")
	a.watch(2, "rolled back to before the restore")
}

func TestAnOldKeyVerifiesThroughRotationsWhileServersChangeOver(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	a, ctx := s.operator, t.Context()
	a.verify(0, "VERIFIED")
	a.watch(0, "OK")
	rotate := func(path string) (*keyring.Keyring, error) {
		return keyring.Rotate(path, func(next *keyring.Keyring) error { return s.Store.RecordRotation(ctx, next) })
	}
	require.NoError(t, os.Link(s.keyring, a.file("stale")))
	must(rotate(s.keyring))(t)
	latest := must(rotate(s.keyring))(t)
	_, err := rotate(a.file("stale"))
	require.ErrorIs(t, err, store.ErrStaleKeyring)
	require.NoError(t, s.Store.RecordRotation(ctx, latest))
	require.Equal(t, 2, strings.Count(a.sandq(0, "", "list"), "signing_key.rotated"))

	old := a.key
	a.key = latest.Signer().Key()
	a.sandq(2, "before a rotation", "verify", a.file("bundle"))
	a.key = old
	for _, step := range []func(){
		func() { s.sealer = s.newSealer(latest, true) },
		func() { s.sealer = s.newSealer(s.Keys, true) },
		func() { a.address = s.startGateway(latest) },
		func() { s.sealer = s.newSealer(latest, true) },
	} {
		s.between(step)
		a.verify(0, "VERIFIED")
		a.watch(0, "OK")
	}
	a.key = strings.TrimSpace(a.sandq(0, latest.Signer().Key(), "public-key"))
	a.verify(0, "VERIFIED")
	a.watch(0, "OK")
	a.sandq(0, old, "public-key", "--retired")
}

func TestSealersThatRaceOverManyLogsAgree(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	ctx, quota := t.Context(), &sandqv1.Quota{QueuedJobs: 1, StoredBytes: 1}
	s.between(func() {
		// More logs than a round takes.
		s.operator.superuser(`INSERT INTO audit_logs (tenant, max_queued, max_stored) SELECT 'log' || n, 0, 0 FROM generate_series(1, 520) n`)
		must(s.newSealer(s.Keys, false).NewEpoch(ctx, "to give every log an entry"))(t)
		var racing sync.WaitGroup
		for n := range 3 {
			racing.Go(func() {
				sealer := s.newSealer(s.Keys, false)
				for i := range 3 {
					_, err := s.Store.CreateTenant(ctx, store.Actor{Tenant: "first"}, &sandqv1.Tenant{Name: fmt.Sprint("t", n, i), Quota: quota})
					assert.NoError(t, errors.Join(err, sealer.Seal(ctx)))
				}
			})
		}
		racing.Wait()
	})
	require.Empty(t, must(s.Store.SealFaults(ctx))(t))
	reader := sealed.NewReader(s.Store, s.Keys)
	var heads sealed.Heads
	require.NoError(t, reader.Replay(ctx, must(reader.Latest(ctx, store.SystemLog))(t), &heads))
	sizes := must(s.Store.SurveySeals(ctx))(t).Sizes
	require.Len(t, heads.Of, 1+520+9)
	for log, head := range heads.Of {
		require.Equal(t, sizes[log], head.Size, log)
	}
	s.operator.sandq(0, "matches its seals", "check")
}
