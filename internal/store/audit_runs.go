package store

// Short text has too few grams to rule out most sources, and text of under three bytes has none. So a
// block also has a Bloom filter of every run of one to three bytes in its code, and a search for short
// text passes over the blocks that lack it. A page then costs a few blocks, however long the log.
const (
	runBits = 19
	// Longer text is ruled out well enough by its grams.
	shortTextBytes = 5
)

// A runSet is that filter. Bits past its end count as set, so an empty one rules out nothing.
type runSet []byte

func newRunSet() runSet { return make(runSet, 1<<runBits/8) }

// bitsOfRun takes a run as its bytes with a 1 before them, which tells its length.
func bitsOfRun(run uint64) (a, b int32) {
	const scatter = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio
	hash := run * scatter
	hash = (hash ^ hash>>32) * scatter
	return int32(hash >> (64 - runBits)), int32(hash << runBits >> (64 - runBits))
}

func (s runSet) add(text []byte) {
	for i := 0; i < len(text) && len(s) > 0; i++ {
		run := uint64(1)
		for _, next := range text[i:min(i+3, len(text))] {
			run = run<<8 | uint64(next)
			a, b := bitsOfRun(run)
			s[a/8] |= 1 << (a % 8)
			s[b/8] |= 1 << (b % 8)
		}
	}
}

func (s runSet) covers(other runSet) bool {
	for i := range s {
		if i >= len(other) || other[i]&^s[i] != 0 {
			return false
		}
	}
	return true
}

// runBitsToLookUp gives bits that are set in every block that has a text.
func runBitsToLookUp(text []byte) []int32 {
	found := []int32{}
	if len(text) == 0 || len(text) > shortTextBytes {
		return found
	}
	for n := min(3, len(text)); len(text) >= n; text = text[1:] {
		run := uint64(1)
		for _, next := range text[:n] {
			run = run<<8 | uint64(next)
		}
		a, b := bitsOfRun(run)
		found = append(found, a, b)
	}
	return found
}
