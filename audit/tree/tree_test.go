package tree_test

import (
	"bytes"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/sandq-dev/sandq/audit/tree"
)

type shelf map[tree.TileID][]byte

func (s shelf) fetch(id tree.TileID) ([]byte, error) { return s[id], nil }

func leaf(index int64) tlog.Hash { return tlog.RecordHash(strconv.AppendInt(nil, index, 10)) }

// grow opens a tree from nothing but the tiles that Edge names.
func (s shelf) grow(t *testing.T, head tlog.Tree, size int64) tlog.Tree {
	t.Helper()
	edge := shelf{}
	for _, id := range tree.Edge(head.N) {
		edge[id] = s[id]
	}
	grown, err := tree.Open(head, edge.fetch)
	require.NoError(t, err)
	if head.N > 0 {
		last, err := grown.Subtree(0, head.N-1)
		require.NoError(t, err)
		require.Equal(t, leaf(head.N-1), last)
	}
	for grown.Size() < size {
		grown.Append(leaf(grown.Size()))
	}
	for _, tile := range grown.Grown() {
		s[tile.TileID] = tile.Hashes
	}
	return grown.Head()
}

func TestATreeGrownInStepsHasEveryEarlierHead(t *testing.T) {
	t.Parallel()
	tiles, heads := shelf{}, []tlog.Tree{{}}
	var leaves tree.Frontier
	for _, size := range []int64{1, 2, 3, 255, 256, 257, 511, 512, 1000, 65535, 65536, 65537, 65792} {
		head := tiles.grow(t, heads[len(heads)-1], size)
		for leaves.Size() < size {
			leaves.Add(0, leaf(leaves.Size()))
		}
		require.Equal(t, leaves.Head(), head)
		heads = append(heads, head)
	}
	for i, head := range heads {
		opened, err := tree.Open(head, tiles.fetch)
		require.NoError(t, err, "tiles that have grown since still serve an older head")
		for j, other := range heads {
			extends, err := opened.Extends(other)
			require.NoError(t, err)
			require.Equal(t, j <= i, extends)
			other.Hash[0] ^= 1
			extends, err = opened.Extends(other)
			require.NoError(t, err)
			require.Equal(t, j == 0, extends)
		}
	}
}

func TestNoHashOfATileCanBeChangedOrDropped(t *testing.T) {
	t.Parallel()
	tiles := shelf{}
	head := tiles.grow(t, tlog.Tree{}, 256+5)
	read := func() error {
		opened, err := tree.Open(head, tiles.fetch)
		if err == nil {
			_, err = opened.Subtree(0, 0)
		}
		return err
	}
	require.Len(t, tiles, 3)
	for id, hashes := range tiles {
		for i := 0; i < len(hashes); i += tlog.HashSize {
			tiles[id] = bytes.Clone(hashes)
			tiles[id][i] ^= 1
			require.ErrorIs(t, read(), tree.ErrDamaged)
			tiles[id] = hashes[:i]
			require.ErrorIs(t, read(), tree.ErrDamaged)
		}
		tiles[id] = hashes
	}
	require.NoError(t, read())
}
