package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

// A SearchFault is something in the database that would make a query pass over an entry, or
// miscount it.
type SearchFault struct {
	Index   int64
	Problem string
}

func (f *SearchFault) Error() string { return fmt.Sprintf("entry %d: %s", f.Index, f.Problem) }

// CheckSearch compares all that a log is searched by with what its entries say, and returns the
// first SearchFault. It takes the entries, and the content behind their commitments, on trust.
func (s *Store) CheckSearch(ctx context.Context, tenant string) error {
	_, size, err := s.AuditRange(ctx, tenant, nil)
	for number := int64(0); err == nil && number*blockSize < size; number++ {
		// Entries that expire between two reads look like a fault, but not again.
		if err = s.checkBlock(ctx, tenant, number); err != nil {
			err = s.checkBlock(ctx, tenant, number)
		}
	}
	return err
}

func (s *Store) checkBlock(ctx context.Context, tenant string, number int64) error {
	// The index comes first. Whatever happens next only takes from what it has to cover.
	stored, err := s.readStoredBlock(ctx, tenant, number)
	var b *block
	if err == nil {
		b, err = s.readBlock(ctx, tenant, number, LogEnd)
	}
	if err != nil {
		return fmt.Errorf("checking the index: %w", err)
	}
	for _, r := range b.records {
		problem := r.columnProblem()
		if problem == "" && r.place() < stored.size && !stored.covers(b, r) {
			problem = "the search index leaves it out"
		}
		if problem != "" {
			return &SearchFault{r.Index, problem}
		}
	}
	if stored.size > 0 && slices.ContainsFunc(b.records, func(r *AuditRecord) bool { return r.place() >= stored.size }) {
		if b, err = s.readBlock(ctx, tenant, number, number*blockSize+int64(stored.size)); err != nil {
			return fmt.Errorf("checking the index: %w", err)
		}
	}
	if stored.size > 0 && !stored.runs.covers(b.runs) {
		return &SearchFault{number * blockSize, fmt.Sprintf("the search index leaves out short text in the %d entries from here", stored.size)}
	}
	if stored.size == blockSize && stored.totals != nil && !slices.Equal(stored.totals, b.totals()) {
		return &SearchFault{number * blockSize, fmt.Sprintf("the stored totals of the %d entries from here are wrong", blockSize)}
	}
	return nil
}

func (r *AuditRecord) columnProblem() string {
	at, _ := time.Parse(time.RFC3339, string(stated(r.Body, "time")))
	execution, _ := uuid.ParseBytes(stated(r.Body, "execution"))
	u := r.subject
	switch {
	case r.Type != string(stated(r.Body, "type")):
		return "it is filed under another type"
	case !r.Time.Equal(at):
		return "it is filed under another time"
	case r.Execution != execution:
		return "it is filed under another execution"
	case u == nil && (r.isSubmission() || r.isResult()):
		return "its execution is missing"
	case r.isSubmission() && u.principal != r.actor():
		return "its execution is filed under another principal"
	case r.isSubmission() && u.language != string(stated(r.Body, "language")):
		return "its execution is filed under another language"
	case r.isResult() && u.state.String() != string(stated(r.Body, "state")):
		return "its execution is filed under another state"
	}
	return ""
}

// A storedBlock is what the index has for a block.
type storedBlock struct {
	size    int
	totals  []total
	sources []byte
	matrix  gramMatrix
	runs    runSet
	places  map[int64][]byte
}

func (s *Store) readStoredBlock(ctx context.Context, tenant string, number int64) (*storedBlock, error) {
	b := &storedBlock{places: map[int64][]byte{}}
	var keys []int64
	var places [][]byte
	err := s.pool.QueryRow(ctx, `
		SELECT size, tally, sources, slices, width, grams, runs, found.* FROM audit_blocks,
		(SELECT array_agg(term), array_agg(places) FROM audit_terms WHERE tenant = $1 AND block = $2) found
		WHERE tenant = $1 AND block = $2`, tenant, number,
	).Scan(&b.size, &b.totals, &b.sources, &b.matrix.slices, &b.matrix.width, &b.matrix.bits, (*[]byte)(&b.runs), &keys, &places)
	for i, key := range keys {
		b.places[key] = places[i]
	}
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return b, err
}

// covers tells whether every query that a record matches would have it as a candidate.
func (stored *storedBlock) covers(b *block, r *AuditRecord) bool {
	has := func(t term) bool {
		var set placeSet
		set.addEncoded(stored.places[t.key()])
		return set.has(r.place())
	}
	for _, t := range r.terms(nil) {
		if !has(t) && (t.field != stillOpen.field || !has(stillOpen)) {
			return false
		}
	}
	return !r.hasCode() || stored.matrix.has(bandAt(stored.sources, r.place()), b.sources[b.positions[*r.subject.code]])
}
