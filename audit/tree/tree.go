// Package tree owns the RFC 6962 Merkle tree over a log, stored as tiles of height 8. It trusts
// only the head that it is given: each tile is checked against that before any use.
package tree

import (
	"errors"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

const (
	tileHeight = 8
	tileWidth  = 1 << tileHeight
	tileBytes  = tileWidth * tlog.HashSize
)

// ErrDamaged means that a tile is missing, or is not the one that the head commits to.
var ErrDamaged = errors.New("the stored tree does not match its seal")

// A TileID names a run of 256 hashes: at level 0 those of entries, and above that those of the full
// tiles one level down.
type TileID struct {
	Level  int
	Number int64
}

// A Tile is as many of its hashes as the tree has so far.
type Tile struct {
	TileID
	Hashes []byte
}

// A Fetch reads a stored tile, which may have grown since the head. One that is missing is nil.
type Fetch func(TileID) ([]byte, error)

// A Tree is a log's tree at one size. It holds two tiles a level, and is for one goroutine.
type Tree struct {
	size, opened int64
	fetch        Fetch
	// edge is each level's tile that is not full. The root depends on every hash in them.
	edge [][]byte
	// recent is each level's full tile that was read last.
	recent map[int]Tile
	filled []Tile
}

// Edge lists the tiles that it takes to open a tree and to read its last leaf.
func Edge(size int64) (ids []TileID) {
	for level := 0; size > 0; level, size = level+1, size/tileWidth {
		ids = append(ids, TileID{level, (size - 1) / tileWidth})
	}
	return ids
}

// Open reads the right edge of a tree, and checks it against the head.
func Open(head tlog.Tree, fetch Fetch) (*Tree, error) {
	t := &Tree{size: head.N, opened: head.N, fetch: fetch, recent: map[int]Tile{}}
	for level, count := 0, head.N; count > 0; level, count = level+1, count/tileWidth {
		hashes, err := t.read(TileID{level, count / tileWidth}, int(count%tileWidth))
		if err != nil {
			return nil, err
		}
		t.edge = append(t.edge, slices.Clip(hashes))
	}
	if head.N > 0 && t.Head() != head {
		return nil, ErrDamaged
	}
	return t, nil
}

func (t *Tree) read(id TileID, count int) ([]byte, error) {
	if count == 0 {
		return nil, nil
	}
	hashes, err := t.fetch(id)
	if err != nil {
		return nil, err
	}
	if len(hashes) < count*tlog.HashSize {
		return nil, ErrDamaged
	}
	return hashes[:count*tlog.HashSize], nil
}

// Size is the number of leaves.
func (t *Tree) Size() int64 { return t.size }

// Head computes the root.
func (t *Tree) Head() tlog.Tree {
	// The root is made of the edge alone, so nothing is fetched and nothing can fail.
	root, _ := tlog.TreeHash(t.size, t)
	return tlog.Tree{N: t.size, Hash: root}
}

// Append adds a leaf's hash. The tiles that it fills can be read again only once they are stored.
func (t *Tree) Append(hash tlog.Hash) {
	t.size++
	for level := 0; ; level++ {
		if level == len(t.edge) {
			t.edge = append(t.edge, nil)
		}
		t.edge[level] = append(t.edge[level], hash[:]...)
		hashes := t.edge[level]
		if len(hashes) < tileBytes {
			return
		}
		t.filled = append(t.filled, Tile{TileID{level, t.count(level+1) - 1}, hashes})
		t.edge[level], hash = make([]byte, 0, tileBytes), fold(hashes)
	}
}

// Grown lists the tiles that have changed since Open.
func (t *Tree) Grown() []Tile {
	tiles := slices.Clone(t.filled)
	for level, hashes := range t.edge {
		if len(hashes) > 0 && t.count(level) != t.opened>>(level*tileHeight) {
			tiles = append(tiles, Tile{TileID{level, t.count(level + 1)}, hashes})
		}
	}
	return tiles
}

// count is the number of hashes in all of a level's tiles.
func (t *Tree) count(level int) int64 { return t.size >> (level * tileHeight) }

// Subtree gives the hash of the 2^height leaves from n*2^height on, all of which the tree must have.
func (t *Tree) Subtree(height int, n int64) (tlog.Hash, error) {
	span := int64(1) << (height % tileHeight)
	hashes, err := t.tile(TileID{height / tileHeight, n * span / tileWidth})
	if err != nil {
		return tlog.Hash{}, err
	}
	return fold(hashes[n*span%tileWidth*tlog.HashSize:][:span*tlog.HashSize]), nil
}

func (t *Tree) tile(id TileID) ([]byte, error) {
	if id.Number == t.count(id.Level+1) {
		return t.edge[id.Level], nil
	}
	if tile, ok := t.recent[id.Level]; ok && tile.TileID == id {
		return tile.Hashes, nil
	}
	want, err := t.Subtree((id.Level+1)*tileHeight, id.Number)
	if err != nil {
		return nil, err
	}
	hashes, err := t.read(id, tileWidth)
	if err != nil {
		return nil, err
	}
	if fold(hashes) != want {
		return nil, ErrDamaged
	}
	t.recent[id.Level] = Tile{id, hashes}
	return hashes, nil
}

// ReadHashes implements tlog.HashReader, so that package tlog can make proofs from the tree.
func (t *Tree) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	hashes = make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		if hashes[i], err = t.Subtree(tlog.SplitStoredHashIndex(index)); err != nil {
			return nil, err
		}
	}
	return hashes, nil
}

// Extends tells whether the tree begins with the one that had an earlier head.
func (t *Tree) Extends(earlier tlog.Tree) (bool, error) {
	if earlier.N == 0 || earlier.N > t.size {
		return earlier.N == 0, nil
	}
	root, err := tlog.TreeHash(earlier.N, t)
	return root == earlier.Hash, err
}

// fold hashes a power of two of hashes into one.
func fold(hashes []byte) tlog.Hash {
	if len(hashes) == tlog.HashSize {
		return tlog.Hash(hashes)
	}
	return tlog.NodeHash(fold(hashes[:len(hashes)/2]), fold(hashes[len(hashes)/2:]))
}
