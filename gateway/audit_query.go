package gateway

import (
	"context"
	"encoding/binary"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func (s *service) ListAuditEntries(ctx context.Context, request *sandqv1.ListAuditEntriesRequest) (*sandqv1.ListAuditEntriesResponse, error) {
	filter, err := s.auditFilter(ctx, request.GetFilter())
	if err != nil {
		return nil, err
	}
	before := int64(store.LogEnd)
	p, err := readPage(request, binary.Size(before))
	if err != nil {
		return nil, err
	}
	if p.after != nil {
		before = int64(binary.BigEndian.Uint64(p.after))
	}
	entries, err := s.store.Entries(ctx, callerOf(ctx).scope.Tenant, filter, before, p.size+1)
	if err != nil {
		return nil, err
	}
	entries, next := cutPage(p, entries, entryCursor)
	return &sandqv1.ListAuditEntriesResponse{Entries: entries, NextPageToken: next}, nil
}

func (s *service) GetAuditReport(ctx context.Context, request *sandqv1.GetAuditReportRequest) (*sandqv1.AuditReport, error) {
	filter, err := s.auditFilter(ctx, request.GetFilter())
	if err != nil {
		return nil, err
	}
	if len(filter.GetTypes()) > 0 {
		return nil, check.Faultf("types", "a report counts executions, not entries; leave it out")
	}
	totals, err := s.store.AuditTotals(ctx, callerOf(ctx).scope.Tenant, filter)
	if err != nil {
		return nil, err
	}
	report := &sandqv1.AuditReport{Totals: totals}
	for _, total := range totals {
		report.Executions += total.GetExecutions()
	}
	return report, nil
}

func entryCursor(e *sandqv1.AuditEntry) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(e.GetIndex()))
}
