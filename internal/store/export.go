package store

import (
	"context"
	"fmt"
)

// An ExportedRecord is an entry with whose execution it concerns, if any.
type ExportedRecord struct {
	*AuditRecord
	Submitter, Language, EndUser string
}

// ExportRecords is AuditRecords for a reader that takes each entry by itself, as a row of a
// spreadsheet does. An error of visit's is wrapped.
func (s *Store) ExportRecords(ctx context.Context, tenant string, q AuditQuery, visit func(ExportedRecord) error) error {
	emit := func(r *AuditRecord) error {
		exported := ExportedRecord{AuditRecord: r}
		if u := r.subject; u != nil {
			exported.Submitter, exported.Language = u.principal, u.language
			if q.Disclose {
				exported.EndUser = u.endUser
			}
		}
		return visit(exported)
	}
	err := s.eachPage(ctx, tenant, q, func(page []*AuditRecord) error {
		if err := s.describe(ctx, tenant, page, nil); err != nil {
			return err
		}
		if q.Disclose {
			return s.disclose(ctx, tenant, page, emit)
		}
		for _, record := range page {
			if err := emit(record); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("exporting the audit trail: %w", err)
	}
	return nil
}
