package store

import (
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
)

// A log is indexed in blocks of this many entries. An entry's place is its position in its block.
const blockSize = 4096

// A placeSet has a bit for each place in a block.
type placeSet [blockSize / 8]byte

func everyPlace() *placeSet {
	set := &placeSet{}
	set.addFrom(0)
	return set
}

func (s *placeSet) add(place int) { s[place/8] |= 1 << (place % 8) }

func (s *placeSet) has(place int) bool {
	return 0 <= place && place < blockSize && s[place/8]&(1<<(place%8)) != 0
}

// addFrom adds a place and all that follow it.
func (s *placeSet) addFrom(place int) {
	for i := max(place, 0) / 8; i < len(s); i++ {
		s[i] |= 0xff << max(0, place-8*i)
	}
}

func (s *placeSet) intersect(other *placeSet) {
	for i := range s {
		s[i] &= other[i]
	}
}

// indexes lists those within from and to, for a block that starts at base.
func (s *placeSet) indexes(base, from, to int64) (indexes []int64) {
	for i, rest := range s {
		for ; rest != 0; rest &= rest - 1 {
			if index := base + int64(8*i+bits.TrailingZeros8(rest)); from <= index && index < to {
				indexes = append(indexes, index)
			}
		}
	}
	return indexes
}

// encodePlaces writes a list of 16-bit numbers, or a placeSet if the list would be no shorter.
func encodePlaces(places []uint16) (encoded []byte) {
	var set placeSet
	if 2*len(places) < len(set) {
		for _, place := range places {
			encoded = binary.BigEndian.AppendUint16(encoded, place)
		}
		return encoded
	}
	for _, place := range places {
		set.add(int(place))
	}
	return set[:]
}

func (s *placeSet) addEncoded(encoded []byte) {
	if len(encoded) == len(s) {
		for i := range s {
			s[i] |= encoded[i]
		}
		return
	}
	for ; len(encoded) >= 2; encoded = encoded[2:] {
		s.add(int(binary.BigEndian.Uint16(encoded)) % blockSize)
	}
}

// key stands for a term in the index. Two that share one only add to each other's candidates.
func (t term) key() int64 {
	digest := sha256.Sum256([]byte(t.field + "\x00" + t.value))
	return int64(binary.BigEndian.Uint64(digest[:]))
}
