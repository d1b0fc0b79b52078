package store

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A matcher is a filter, but for its times. It judges entries by the record itself. The index only
// spares it those that cannot match, so an index that lags costs time and changes no answer.
type matcher struct {
	execution uuid.UUID
	// An entry matches if it has some term of every clause, and text in its code.
	clauses [][]term
	text    []byte

	needsSubject, needsCode bool
	// searched tells, of the blobs read so far, which have the text.
	searched map[audit.Digest]bool
}

func newMatcher(f *sandqv1.AuditFilter) *matcher {
	m := &matcher{text: []byte(f.GetCodeContains()), searched: map[audit.Digest]bool{}}
	// The gateway has checked both.
	m.execution, _ = uuid.Parse(f.GetExecutionId())
	digest, _ := hex.DecodeString(f.GetCodeSha256())

	for _, t := range []term{{"principal", f.GetPrincipal()}, {"language", f.GetLanguage()}, {"end_user", f.GetEndUser()}, {"code", string(digest)}} {
		if t.value != "" {
			m.clauses = append(m.clauses, []term{t})
		}
	}
	for name, value := range f.GetLabels() {
		m.clauses = append(m.clauses, []term{labelTerm(name, value)})
	}
	if len(f.GetStates()) > 0 {
		m.clauses = append(m.clauses, column(f.GetStates(), stateTerm))
	}
	m.needsCode = len(digest)+len(m.text) > 0
	m.needsSubject = m.needsCode || len(m.clauses) > 0
	if len(f.GetTypes()) > 0 {
		m.clauses = append(m.clauses, column(f.GetTypes(), func(name string) term { return term{"type", name} }))
	}
	return m
}

func (m *matcher) narrows() bool {
	return m.execution != uuid.Nil || len(m.clauses)+len(m.text) > 0
}

// eachMatch passes the entries that match to visit, in pages, some of which may be empty.
func (s *Store) eachMatch(ctx context.Context, span entrySpan, m *matcher, visit func([]*AuditRecord) error) error {
	size := firstEntryPage
	return s.eachCandidate(ctx, span, m, func(indexes []int64) error {
		for ; len(indexes) > 0; size = min(2*size, largestEntryPage) {
			n := min(size, len(indexes))
			page, err := s.readListed(ctx, span, indexes[:n])
			if err == nil {
				page, err = s.sift(ctx, span.tenant, m, page)
			}
			if err == nil {
				err = visit(page)
			}
			if err != nil {
				return err
			}
			indexes = indexes[n:]
		}
		return nil
	})
}

func (s *Store) sift(ctx context.Context, tenant string, m *matcher, page []*AuditRecord) (kept []*AuditRecord, err error) {
	hasText, blobs := map[audit.Digest]bool{}, map[audit.Digest]*fleetv1.Content{}
	var seeCode func(audit.Digest, *fleetv1.Content)
	if m.needsCode {
		seeCode = func(digest audit.Digest, code *fleetv1.Content) {
			if hasText[digest] = bytes.Contains(code.GetInline(), m.text); len(code.GetDigest()) > 0 {
				blobs[digest] = code
			}
		}
	}
	if m.needsSubject {
		if err := s.describe(ctx, tenant, page, seeCode); err != nil {
			return nil, err
		}
	}
	var terms []term
	for _, r := range page {
		terms = r.terms(terms[:0])
		matches := !slices.ContainsFunc(m.clauses, func(clause []term) bool {
			return !slices.ContainsFunc(clause, func(t term) bool { return slices.Contains(terms, t) })
		})
		if matches && len(m.text) > 0 {
			if !r.hasCode() {
				continue
			}
			if matches = hasText[*r.subject.code]; blobs[*r.subject.code] != nil {
				if matches, err = s.blobHasText(ctx, tenant, m, blobs[*r.subject.code]); err != nil {
					return nil, err
				}
			}
		}
		if matches {
			kept = append(kept, r)
		}
	}
	return kept, nil
}

func (s *Store) blobHasText(ctx context.Context, tenant string, m *matcher, blob *fleetv1.Content) (bool, error) {
	digest := contentDigest(blob)
	if found, known := m.searched[digest]; known {
		return found, nil
	}
	err := s.ReadContent(ctx, tenant, blob, &textFinder{text: m.text})
	m.searched[digest] = errors.Is(err, errTextFound)
	// A blob that is missing has been erased since its execution was read.
	if m.searched[digest] || errors.Is(err, ErrContentGone) {
		err = nil
	}
	return m.searched[digest], err
}

var errTextFound = errors.New("found")

// A textFinder fails with errTextFound once text has been written to it, in one write or across several.
type textFinder struct{ text, carried []byte }

func (f *textFinder) Write(p []byte) (int, error) {
	f.carried = append(f.carried, p...)
	if bytes.Contains(f.carried, f.text) {
		return len(p), errTextFound
	}
	f.carried = slices.Delete(f.carried, 0, max(0, len(f.carried)-len(f.text)))
	return len(p), nil
}
