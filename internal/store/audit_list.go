package store

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// An EntryFilter chooses the entries that match all its fields that are set.
type EntryFilter struct {
	Execution uuid.UUID
	Types     []string
	// Before is the last index of the previous page.
	Before *int64
}

// Entries lists a tenant's log, newest first.
func (s *Store) Entries(ctx context.Context, tenant string, f EntryFilter, limit int) ([]*sandqv1.AuditEntry, error) {
	q := &search{}
	q.where(true, "tenant = ?", tenant)
	q.where(f.Execution != uuid.Nil, "execution_id = ?", f.Execution)
	q.where(len(f.Types) > 0, "type = ANY(?)", f.Types)
	q.where(f.Before != nil, "index < ?", f.Before)
	entries, err := find(ctx, s, q, `SELECT index, time, type, coalesce(execution_id::text, ''), body FROM audit_entries`,
		"index DESC", limit, scanEntry)
	if err != nil {
		return nil, fmt.Errorf("listing audit entries: %w", err)
	}
	return entries, nil
}

func scanEntry(row pgx.CollectableRow) (*sandqv1.AuditEntry, error) {
	entry := &sandqv1.AuditEntry{}
	var at time.Time
	err := row.Scan(&entry.Index, &at, &entry.Type, &entry.ExecutionId, &entry.Body)
	entry.Time = timestamppb.New(at)
	return entry, err
}
