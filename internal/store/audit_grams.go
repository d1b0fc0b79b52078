package store

import (
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"slices"
)

// Code is indexed by its grams: the hashes of its runs of three bytes. A block has a matrix of bits
// with columns for each distinct source and a row, or slice, for each range of grams. Text can only
// be in a source that has all its grams, so a search reads a few slices of each block.
//
// This takes any bytes, punctuation included, and costs a small part of what a pg_trgm index does.
const (
	gramBits  = 16
	gramCount = 1 << gramBits
	// A source has about this many bits for each of its grams, which sets how full a matrix is.
	bitsPerGram = 6
	// Each gram of a search rules out most of what is left, so more would only be more to read.
	mostGramsLookedUp = 12
)

// A gramSet has a bit for each gram.
type gramSet [gramCount / 64]uint64

func gramOf(run []byte) uint32 {
	const scatter = 2654435761 // 2^32 over the golden ratio
	return (uint32(run[0])<<16 | uint32(run[1])<<8 | uint32(run[2])) * scatter >> (32 - gramBits)
}

func (s *gramSet) add(text []byte) {
	for ; len(text) >= 3; text = text[1:] {
		gram := gramOf(text)
		s[gram/64] |= 1 << (gram % 64)
	}
}

func (s *gramSet) fill() {
	for i := range s {
		s[i] = math.MaxUint64
	}
}

func (s *gramSet) count() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// gramsToLookUp chooses grams from all along a text.
func gramsToLookUp(text []byte) []int32 {
	all := []int32{}
	for ; len(text) >= 3; text = text[1:] {
		if gram := int32(gramOf(text)); !slices.Contains(all, gram) {
			all = append(all, gram)
		}
	}
	if len(all) <= mostGramsLookedUp {
		return all
	}
	chosen := make([]int32, mostGramsLookedUp)
	for i := range chosen {
		chosen[i] = all[i*(len(all)-1)/(mostGramsLookedUp-1)]
	}
	return chosen
}

// A band is a source's columns. A long source shares its grams out among several, since it would
// fill one and be a candidate in every search. An entry without code has none.
type band struct{ first, count int }

const bandBytes = 3

func (b band) column(gram int) int { return b.first + gram%b.count }

func (b band) put(bands []byte, place int) {
	binary.BigEndian.PutUint16(bands[bandBytes*place:], uint16(b.first))
	bands[bandBytes*place+2] = byte(b.count)
}

func bandAt(bands []byte, place int) band {
	if bandBytes*(place+1) > len(bands) {
		return band{}
	}
	return band{int(binary.BigEndian.Uint16(bands[bandBytes*place:])), int(bands[bandBytes*place+2])}
}

// A gramMatrix is a number of slices end to end, each of them width bytes long.
type gramMatrix struct {
	slices, width int
	bits          []byte
}

// newGramMatrix gives the average source one column, so there are at most twice as many as sources.
func newGramMatrix(sources []*gramSet) (gramMatrix, []band) {
	counts, total := column(sources, (*gramSet).count), 0
	for _, n := range counts {
		total += n
	}
	m := gramMatrix{slices: min(1+bitsPerGram*total/max(1, len(sources)), gramCount)}
	bands, columns := make([]band, len(sources)), 0
	for i, n := range counts {
		bands[i] = band{columns, max(1, min((bitsPerGram*n+m.slices/2)/m.slices, gramCount/m.slices, math.MaxUint8))}
		columns += bands[i].count
	}
	m.width = (columns + 7) / 8
	m.bits = make([]byte, m.slices*m.width)
	for i, set := range sources {
		for at, bit := range m.bitsOf(bands[i], set) {
			m.bits[at] |= bit
		}
	}
	return m, bands
}

// bitsOf yields the byte and the bit that a band has for each of some grams.
func (m *gramMatrix) bitsOf(b band, set *gramSet) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		for i, rest := range set {
			for ; rest != 0; rest &= rest - 1 {
				gram := 64*i + bits.TrailingZeros64(rest)
				if c := b.column(gram); !yield(gram*m.slices/gramCount*m.width+c/8, 1<<(c%8)) {
					return
				}
			}
		}
	}
}

// has tells whether a search would find every one of some grams in a band.
func (m *gramMatrix) has(b band, set *gramSet) bool {
	if b.count == 0 || b.first+b.count > 8*m.width || m.slices < 1 || len(m.bits) != m.slices*m.width {
		return false
	}
	for at, bit := range m.bitsOf(b, set) {
		if m.bits[at]&bit == 0 {
			return false
		}
	}
	return true
}

// placesWithGrams gives the places whose source has each of some grams, given the slice of each.
func placesWithGrams(bands []byte, grams []int32, sliced [][]byte) *placeSet {
	places := &placeSet{}
	for place := range blockSize {
		b := bandAt(bands, place)
		found := b.count > 0
		for i := 0; found && i < len(sliced); i++ {
			c := b.column(int(grams[i]))
			found = c/8 < len(sliced[i]) && sliced[i][c/8]&(1<<(c%8)) != 0
		}
		if found {
			places.add(place)
		}
	}
	return places
}
