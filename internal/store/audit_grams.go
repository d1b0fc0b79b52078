package store

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// Code is indexed by its grams: the hashes of its runs of three bytes. A block has a matrix of bits
// with a column for each distinct source and a row, or slice, for each range of grams. Text can only
// be in a source that has all its grams, so a search reads a few slices of each block.
//
// This takes any bytes, punctuation included, and costs a small part of what a pg_trgm index does.
const (
	gramBits  = 14
	gramCount = 1 << gramBits
	// A matrix has this many slices for each gram of its average source, which sets how full it is.
	slicesPerGram = 6
	// Each gram of a search rules out most of what is left, so more would only be more to read.
	mostGramsLookedUp = 12
)

// A gramSet has a bit for each gram.
type gramSet [gramCount / 64]uint64

func gramOf(run []byte) uint32 {
	const scatter = 2654435761 // 2^32 over the golden ratio
	return (uint32(run[0])<<16 | uint32(run[1])<<8 | uint32(run[2])) * scatter >> (32 - gramBits)
}

// gramsOf takes a blob to have every gram, as it nearly does, so it is read by every search.
func gramsOf(code *fleetv1.Content) *gramSet {
	set := &gramSet{}
	if len(code.GetDigest()) > 0 {
		for i := range set {
			set[i] = ^uint64(0)
		}
	}
	for text := code.GetInline(); len(text) >= 3; text = text[1:] {
		gram := gramOf(text)
		set[gram/64] |= 1 << (gram % 64)
	}
	return set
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

// A gramMatrix is a number of slices end to end, each of them width bytes long.
type gramMatrix struct {
	slices, width int
	bits          []byte
}

func newGramMatrix(sources []*gramSet) gramMatrix {
	total := 0
	for _, set := range sources {
		for _, word := range set {
			total += bits.OnesCount64(word)
		}
	}
	m := gramMatrix{slices: min(1+slicesPerGram*total/max(1, len(sources)), gramCount), width: (len(sources) + 7) / 8}
	m.bits = make([]byte, m.slices*m.width)
	for source, set := range sources {
		for at := range m.bytesOf(source, set) {
			m.bits[at] |= 1 << (source % 8)
		}
	}
	return m
}

// bytesOf yields where in the matrix a column has its bit for each of some grams.
func (m *gramMatrix) bytesOf(source int, set *gramSet) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, rest := range set {
			for ; rest != 0; rest &= rest - 1 {
				if slice := (64*i + bits.TrailingZeros64(rest)) * m.slices / gramCount; !yield(slice*m.width + source/8) {
					return
				}
			}
		}
	}
}

// has tells whether a search would find every one of some grams in a column.
func (m *gramMatrix) has(source int, set *gramSet) bool {
	if source < 0 || source >= min(8*m.width, blockSize) || m.slices < 1 || len(m.bits) != m.slices*m.width {
		return false
	}
	for at := range m.bytesOf(source, set) {
		if m.bits[at]&(1<<(source%8)) == 0 {
			return false
		}
	}
	return true
}

// placesWithGrams gives the places whose source is in every one of some slices.
func placesWithGrams(sources []byte, sliced [][]byte) *placeSet {
	columns := everyPlace()
	for _, slice := range sliced {
		var set placeSet
		copy(set[:], slice)
		columns.intersect(&set)
	}
	places := &placeSet{}
	for place := range blockSize {
		if columns.has(sourceAt(sources, place)) {
			places.add(place)
		}
	}
	return places
}

// sourceAt gives the column of the code at a place, or -1. sources has 16 bits for each place, and
// counts columns from 1.
func sourceAt(sources []byte, place int) int {
	if 2*place+2 > len(sources) {
		return -1
	}
	return int(binary.BigEndian.Uint16(sources[2*place:])) - 1
}
