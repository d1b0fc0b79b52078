package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/timestamppb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Entries lists up to limit entries that come before an index, newest first.
func (s *Store) Entries(ctx context.Context, tenant string, filter *sandqv1.AuditFilter, before int64, limit int) ([]*sandqv1.AuditEntry, error) {
	var found []*AuditRecord
	err := s.eachPage(ctx, tenant, AuditQuery{Filter: filter, To: before, NewestFirst: true}, func(page []*AuditRecord) error {
		if found = append(found, page[:min(len(page), limit-len(found))]...); len(found) == limit {
			return errEnough
		}
		return nil
	})
	if err == nil || errors.Is(err, errEnough) {
		err = s.describe(ctx, tenant, found, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("listing audit entries: %w", err)
	}
	return column(found, (*AuditRecord).entry), nil
}

func (r *AuditRecord) entry() *sandqv1.AuditEntry {
	entry := &sandqv1.AuditEntry{Index: r.Index, Time: timestamppb.New(r.Time), Type: r.Type, Body: string(r.Body)}
	if r.Execution != uuid.Nil {
		entry.ExecutionId = r.Execution.String()
	}
	if u := r.subject; u != nil {
		entry.Principal, entry.Language, entry.State = u.principal, u.language, u.state
	}
	if actor := r.actor(); actor != "" {
		entry.Principal = actor
	}
	return entry
}

// actor is the principal who caused an entry, if any did.
func (r *AuditRecord) actor() string {
	_, by, _ := bytes.Cut(r.Body, []byte(`"by":{`))
	return string(stated(by, "principal"))
}
