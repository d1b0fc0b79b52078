package store

import (
	"context"
	"maps"
	"slices"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

// The index is read in windows of blocks. They start small, since a common value fills a page from
// the first, and grow, since a rare one has every block to get through.
const largestWindow = 256

// eachCandidate passes to visit, in order, the indexes of all entries that may match.
func (s *Store) eachCandidate(ctx context.Context, span entrySpan, m *matcher, visit func([]int64) error) error {
	ordered := func(indexes []int64) []int64 {
		if span.backwards {
			slices.Reverse(indexes)
		}
		return indexes
	}
	if m.execution != uuid.Nil && span.from < span.to {
		// Only the execution is left for an index to serve, or the primary key might be chosen.
		rows, _ := s.pool.Query(ctx, `
			SELECT index FROM audit_entries WHERE execution_id = $2 AND tenant || '' = $1 AND int8range($3, $4) @> index ORDER BY index`,
			span.tenant, m.execution, span.from, span.to)
		indexes, err := pgx.CollectRows(rows, pgx.RowTo[int64])
		if err != nil {
			return err
		}
		return visit(ordered(indexes))
	}
	for width := int64(2); span.from < span.to; width = min(4*width, largestWindow) {
		window := span
		if span.backwards {
			window.from = max(span.from, ((span.to-1)/blockSize+1-width)*blockSize)
			span.to = window.from
		} else {
			window.to = min(span.to, (span.from/blockSize+width)*blockSize)
			span.from = window.to
		}
		blocks, err := s.lookUp(ctx, window, m)
		if err != nil {
			return err
		}
		var indexes []int64
		for _, number := range ordered(slices.Sorted(maps.Keys(blocks))) {
			indexes = append(indexes, ordered(blocks[number].indexes(number*blockSize, window.from, window.to))...)
			if len(indexes) >= firstEntryPage {
				if err := visit(indexes); err != nil {
					return err
				}
				indexes = indexes[:0]
			}
		}
		if err := visit(indexes); err != nil {
			return err
		}
	}
	return nil
}

// One statement reads a block and its terms, so that both are of the same build.
const lookUpSQL = `
	SELECT block, size, found.terms, found.places, CASE WHEN code.wanted THEN sources END, ARRAY(
		SELECT substring(grams FROM (gram::bigint * slices / $6)::integer * width + 1 FOR width)
		FROM unnest($5::integer[]) AS gram WHERE code.wanted AND width > 0
	)
	FROM audit_blocks b, LATERAL (
		SELECT array_agg(term) AS terms, array_agg(places) AS places
		FROM audit_terms t WHERE t.tenant = $1 AND t.term = ANY($4) AND t.block = b.block
	) found, LATERAL (
		SELECT $7 AND NOT EXISTS (
			SELECT FROM unnest($8::integer[]) AS n WHERE get_bit(substring(runs FROM n / 8 + 1 FOR 1) || '\xff'::bytea, n % 8) = 0
		) AS wanted OFFSET 0 -- Or it is worked out for each use.
	) code
	WHERE tenant = $1 AND block BETWEEN $2 AND $3`

// lookUp gives the candidates in each block of a window. What is not indexed is all candidates.
func (s *Store) lookUp(ctx context.Context, window entrySpan, m *matcher) (map[int64]*placeSet, error) {
	first, last := window.from/blockSize, (window.to-1)/blockSize
	blocks := map[int64]*placeSet{}
	for number := first; number <= last; number++ {
		blocks[number] = everyPlace()
	}
	clauses := column(m.clauses, func(clause []term) []int64 {
		keys := column(clause, term.key)
		// An execution that had not ended when its entry was indexed may have ended in any state.
		if clause[0].field == stillOpen.field {
			keys = append(keys, stillOpen.key())
		}
		return keys
	})
	var (
		number         int64
		size           int
		keys           []int64
		places, sliced [][]byte
		sources        []byte
	)
	grams := gramsToLookUp(m.text)
	rows, _ := s.pool.Query(ctx, lookUpSQL, window.tenant, first, last, slices.Concat(clauses...), grams, gramCount,
		len(m.text) > 0, runBitsToLookUp(m.text))
	_, err := pgx.ForEachRow(rows, []any{&number, &size, &keys, &places, &sources, &sliced}, func() error {
		candidates := blocks[number]
		for _, clause := range clauses {
			var some placeSet
			for i, key := range keys {
				if slices.Contains(clause, key) {
					some.addEncoded(places[i])
				}
			}
			candidates.intersect(&some)
		}
		if len(m.text) > 0 {
			candidates.intersect(placesWithGrams(sources, grams, sliced))
		}
		candidates.addFrom(size)
		return nil
	})
	return blocks, err
}
