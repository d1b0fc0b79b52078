package store

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// How long an admin has to undo a shortened period.
const retentionGrace = 24 * time.Hour

// lockRetention comes before any other lock of a transaction that removes part of a tenant's record
// or changes its holds. Later statements see the holds as they will be at the commit.
func (t *tx) lockRetention(tenant string) {
	t.queue(`INSERT INTO retention (tenant) VALUES ($1) ON CONFLICT (tenant) DO UPDATE SET due_time = NULL WHERE false`, tenant)
}

// restartExpiry has expiry look again at everything that it has passed over.
func (t *tx) restartExpiry(tenant string) {
	t.queue(`
		UPDATE retention
		SET last_execution = DEFAULT, settled_execution = DEFAULT, last_entry = DEFAULT, settled_entry = DEFAULT,
		    due_time = CASE WHEN content_period IS NOT NULL THEN greatest(effective_time, now()) END
		WHERE tenant = $1`, tenant)
}

const retentionSQL = `
	SELECT coalesce(extract(day FROM content_period), 0)::integer, coalesce(extract(day FROM entry_period), 0)::integer, effective_time, now()
	FROM (VALUES ($1)) AS asked (tenant) LEFT JOIN retention r ON r.tenant = asked.tenant`

func scanRetention(row pgx.Row, r *sandqv1.Retention, now *time.Time) error {
	var effective *time.Time
	err := row.Scan(&r.ContentDays, &r.EntryDays, &effective, now)
	r.EffectiveTime = optionalTimestamp(effective)
	return err
}

func optionalTimestamp(at *time.Time) *timestamppb.Timestamp {
	if at == nil {
		return nil
	}
	return timestamppb.New(*at)
}

// A RetentionChange edits a tenant's periods, or refuses to.
type RetentionChange func(*sandqv1.Retention) error

func (change RetentionChange) apply(r *sandqv1.Retention, now time.Time) error {
	content, entries := r.GetContentDays(), r.GetEntryDays()
	if err := change(r); err != nil {
		return err
	}
	shorter := func(days, before int32) bool { return days > 0 && (before == 0 || days < before) }
	if shorter(r.GetContentDays(), content) || shorter(r.GetEntryDays(), entries) {
		r.EffectiveTime = timestamppb.New(now.Add(retentionGrace))
	} else if r.GetContentDays() == 0 {
		r.EffectiveTime = nil
	}
	return nil
}

// PreviewRetention tells how a tenant's retention would stand after a change.
func (s *Store) PreviewRetention(ctx context.Context, tenant string, change RetentionChange) (*sandqv1.Retention, error) {
	r := &sandqv1.Retention{}
	var now time.Time
	err := scanRetention(s.pool.QueryRow(ctx, retentionSQL, tenant), r, &now)
	if err == nil {
		err = change.apply(r, now)
	}
	if err == nil {
		err = s.countOverdue(ctx, tenant, r, now)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the retention: %w", err)
	}
	return r, nil
}

// UpdateRetention changes a tenant's periods. If that shortens one, nothing expires for a day.
func (s *Store) UpdateRetention(ctx context.Context, by Actor, change RetentionChange) (*sandqv1.Retention, error) {
	r := &sandqv1.Retention{}
	var now time.Time
	err := s.transact(ctx, func(t *tx) error {
		t.lockRetention(by.Tenant)
		t.queue(retentionSQL, by.Tenant).QueryRow(func(row pgx.Row) error { return scanRetention(row, r, &now) })
		if err := t.flush(ctx); err != nil {
			return err
		}
		if err := change.apply(r, now); err != nil {
			return err
		}
		event := audit.RetentionUpdated{
			By: t.actor(by.Tenant, by), ContentDays: r.GetContentDays(), EntryDays: r.GetEntryDays(), EffectiveTime: timeOrZero(r.GetEffectiveTime()),
		}
		t.queue(`
			UPDATE retention
			SET content_period = make_interval(days => nullif($2, 0)), entry_period = make_interval(days => nullif($3, 0)), effective_time = $4
			WHERE tenant = $1`, by.Tenant, r.GetContentDays(), r.GetEntryDays(), timeOrNull(r.GetEffectiveTime()))
		t.restartExpiry(by.Tenant)
		t.append(by.Tenant, uuid.Nil, event)
		return nil
	})
	if err == nil {
		err = s.countOverdue(ctx, by.Tenant, r, now)
	}
	if err != nil {
		return nil, fmt.Errorf("setting the retention: %w", err)
	}
	return r, nil
}

func timeOrNull(at *timestamppb.Timestamp) *time.Time {
	if at == nil {
		return nil
	}
	return new(at.AsTime())
}

func timeOrZero(at *timestamppb.Timestamp) time.Time {
	if at == nil {
		return time.Time{}
	}
	return at.AsTime()
}

// Times never go back within a log, so its overdue entries are among its first.
const overdueSQL = `
	SELECT (SELECT count(*) FROM (
	           SELECT FROM executions e
	           WHERE tenant = $1 AND id < $2 AND removal IS NULL AND (SELECT finish_time FROM results r WHERE r.id = e.id) < $3
	           LIMIT $5) overdue),
	       (SELECT count(*) FROM (SELECT FROM uploads WHERE tenant = $1 AND id < $2 LIMIT $5) overdue),
	       (SELECT count(*) FROM (
	           SELECT time FROM audit_entries WHERE tenant = $1 AND type <> ALL($6) ORDER BY index LIMIT $5) first WHERE time < $4)`

func (s *Store) countOverdue(ctx context.Context, tenant string, r *sandqv1.Retention, now time.Time) error {
	r.Overdue = &sandqv1.Overdue{}
	if r.GetContentDays() == 0 {
		return nil
	}
	content, entries := now.AddDate(0, 0, -int(r.GetContentDays())), time.Time{}
	if r.GetEntryDays() > 0 {
		entries = now.AddDate(0, 0, -int(r.GetEntryDays()))
	}
	return s.pool.QueryRow(ctx, overdueSQL, tenant, firstID(content), content, entries, sandqv1.MaxOverdue, audit.Permanent()).
		Scan(&r.Overdue.Executions, &r.Overdue.Files, &r.Overdue.Entries)
}
