package tree

import (
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// A Frontier computes a root from leaves and whole subtrees, given from left to right. It keeps one
// hash for each bit that is set in its size.
type Frontier struct {
	size   int64
	hashes []tlog.Hash
}

// Tallest is the height of the tallest subtree that begins at start and does not pass end.
func Tallest(start, end int64) int {
	return min(bits.TrailingZeros64(uint64(start)), bits.Len64(uint64(end-start))-1)
}

// Size is the number of leaves covered.
func (f *Frontier) Size() int64 { return f.size }

// Add covers the next 2^height leaves. The size so far must be a multiple of that.
func (f *Frontier) Add(height int, hash tlog.Hash) {
	for carry := f.size >> height; carry&1 == 1; carry >>= 1 {
		last := len(f.hashes) - 1
		hash, f.hashes = tlog.NodeHash(f.hashes[last], hash), f.hashes[:last]
	}
	f.size += 1 << height
	f.hashes = append(f.hashes, hash)
}

// Head gives the size and the root. That of no leaves is zero.
func (f *Frontier) Head() (head tlog.Tree) {
	for _, hash := range slices.Backward(f.hashes) {
		if head.N == 0 {
			head = tlog.Tree{N: f.size, Hash: hash}
		} else {
			head.Hash = tlog.NodeHash(hash, head.Hash)
		}
	}
	return head
}
