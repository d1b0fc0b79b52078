package store

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/audit"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A block is part of a log as it stands, with all that the index is made from.
type block struct {
	number  int64
	records []*AuditRecord
	// sources has the grams of each distinct piece of code, and positions its place there.
	sources   []*gramSet
	positions map[audit.Digest]int
	runs      runSet
}

// A block full of longer code could not be built within IndexTimeout. Every search reads such code.
const longestIndexedCode = 1 << 20

// readBlock reads the entries of a block that come before an index.
func (s *Store) readBlock(ctx context.Context, tenant string, number, before int64) (*block, error) {
	b := &block{number: number, positions: map[audit.Digest]int{}, runs: newRunSet()}
	var err error
	b.records, err = s.readSpan(ctx, entrySpan{tenant: tenant, from: number * blockSize, to: min(before, (number+1)*blockSize)}, blockSize)
	if err != nil {
		return nil, err
	}
	blobs := map[*gramSet]*fleetv1.Content{}
	err = s.describe(ctx, tenant, b.records, func(digest audit.Digest, code *fleetv1.Content) {
		if _, seen := b.positions[digest]; seen {
			return
		}
		source := &gramSet{}
		b.positions[digest], b.sources = len(b.sources), append(b.sources, source)
		if b.add(source, code.GetInline()); len(code.GetDigest()) > 0 {
			blobs[source] = code
		}
	})
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	for source, blob := range blobs {
		if blob.GetSize() > longestIndexedCode {
			b.addUnread(source)
			continue
		}
		text.Reset()
		switch err := s.ReadContent(ctx, tenant, blob, &text); {
		case errors.Is(err, ErrContentGone), errors.Is(err, ErrContentDamaged):
			b.addUnread(source)
		case err != nil:
			return nil, err
		default:
			b.add(source, text.Bytes())
		}
	}
	return b, nil
}

func (b *block) add(source *gramSet, code []byte) {
	source.add(code)
	b.runs.add(code)
}

// addUnread makes a source a candidate for any text.
func (b *block) addUnread(source *gramSet) {
	source.fill()
	b.runs = runSet{}
}

func (r *AuditRecord) place() int { return int(r.Index % blockSize) }

// postings gives the places of each term's key.
func (b *block) postings() map[int64][]uint16 {
	byTerm := map[term][]uint16{}
	var terms []term
	for _, r := range b.records {
		terms = r.terms(terms[:0])
		for _, t := range terms {
			byTerm[t] = append(byTerm[t], uint16(r.place()))
		}
	}
	byKey := make(map[int64][]uint16, len(byTerm))
	for t, places := range byTerm {
		key := t.key()
		byKey[key] = append(places, byKey[key]...)
	}
	return byKey
}

// bandsByPlace is what bandAt reads, given the band of each source.
func (b *block) bandsByPlace(bands []band) []byte {
	byPlace := make([]byte, bandBytes*blockSize)
	for _, r := range b.records {
		if r.hasCode() {
			bands[b.positions[*r.subject.code]].put(byPlace, r.place())
		}
	}
	return byPlace
}

func (r *AuditRecord) hasCode() bool { return r.subject != nil && r.subject.code != nil }

// unended lists the executions that have no result.
func (b *block) unended() (ids []uuid.UUID) {
	for _, r := range b.records {
		if r.subject != nil && r.subject.state == sandqv1.State_STATE_UNSPECIFIED {
			ids = append(ids, r.Execution)
		}
	}
	slices.SortFunc(ids, func(a, b uuid.UUID) int { return bytes.Compare(a[:], b[:]) })
	return slices.Compact(ids)
}

// totals counts the executions submitted in the block. It is nil while one of them has yet to end.
func (b *block) totals() []total {
	counts := totals{}
	counts.add(b.records)
	rows := counts.rows()
	if slices.ContainsFunc(rows, func(t total) bool { return t.State == sandqv1.State_STATE_UNSPECIFIED }) {
		return nil
	}
	return rows
}
