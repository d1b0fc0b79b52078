package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/audit"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A kind is what a report tells executions apart by.
type kind struct {
	Principal string        `json:"principal"`
	Language  string        `json:"language"`
	State     sandqv1.State `json:"state"`
}

type total struct {
	kind
	Count int64 `json:"count"`
}

type totals map[kind]int64

// add counts the executions that some described records submit.
func (counts totals) add(records []*AuditRecord) {
	for _, r := range records {
		if u := r.subject; u != nil && r.isSubmission() {
			counts[kind{u.principal, u.language, u.state}]++
		}
	}
}

// rows is never nil.
func (counts totals) rows() []total {
	rows := make([]total, 0, len(counts))
	for k, count := range counts {
		rows = append(rows, total{k, count})
	}
	slices.SortFunc(rows, func(a, b total) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Language, b.Language), cmp.Compare(a.State, b.State))
	})
	return rows
}

// AuditTotals counts the executions whose first entry matches a filter, whatever its types.
func (s *Store) AuditTotals(ctx context.Context, tenant string, filter *sandqv1.AuditFilter) ([]*sandqv1.AuditTotal, error) {
	counts, err := s.countSubmissions(ctx, tenant, filter)
	if err != nil {
		return nil, fmt.Errorf("summing up the audit trail: %w", err)
	}
	rows := slices.DeleteFunc(counts.rows(), func(t total) bool {
		return cmp.Or(filter.GetPrincipal(), t.Principal) != t.Principal || cmp.Or(filter.GetLanguage(), t.Language) != t.Language ||
			len(filter.GetStates()) > 0 && !slices.Contains(filter.GetStates(), t.State)
	})
	return column(rows, func(t total) *sandqv1.AuditTotal {
		return &sandqv1.AuditTotal{Principal: t.Principal, Language: t.Language, State: t.State, Executions: t.Count}
	}), nil
}

// countSubmissions leaves the filter's principal, language and states to its caller where that lets
// it take a block's totals from the index.
func (s *Store) countSubmissions(ctx context.Context, tenant string, filter *sandqv1.AuditFilter) (totals, error) {
	from, to, err := s.AuditRange(ctx, tenant, filter)
	if err != nil {
		return nil, err
	}
	counts, unread := totals{}, []entrySpan{{tenant: tenant, from: from, to: to}}
	if filter.GetExecutionId()+filter.GetEndUser()+filter.GetCodeSha256()+filter.GetCodeContains() == "" && len(filter.GetLabels()) == 0 {
		if unread, err = s.addBlockTotals(ctx, unread[0], counts); err != nil {
			return nil, err
		}
	}
	submissions := &sandqv1.AuditFilter{}
	proto.Merge(submissions, filter)
	submissions.Types = []string{audit.Accepted{}.Type(), audit.Refused{}.Type()}
	m := newMatcher(submissions)
	m.needsSubject = true
	for _, span := range unread {
		if err := s.eachMatch(ctx, span, m, func(page []*AuditRecord) error { counts.add(page); return nil }); err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// addBlockTotals returns the parts of a span that the index has no totals for.
func (s *Store) addBlockTotals(ctx context.Context, span entrySpan, counts totals) (unread []entrySpan, err error) {
	rows, _ := s.pool.Query(ctx, `
		SELECT block, tally FROM audit_blocks
		WHERE tenant = $1 AND block >= $2 AND block < $3 AND size = $4 AND tally IS NOT NULL ORDER BY block`,
		span.tenant, (span.from+blockSize-1)/blockSize, span.to/blockSize, blockSize)
	var number int64
	var stored []total
	_, err = pgx.ForEachRow(rows, []any{&number, &stored}, func() error {
		if stored == nil {
			return nil
		}
		for _, t := range stored {
			counts[t.kind] += t.Count
		}
		unread = append(unread, entrySpan{tenant: span.tenant, from: span.from, to: number * blockSize})
		span.from, stored = (number+1)*blockSize, nil
		return nil
	})
	return append(unread, span), err
}
