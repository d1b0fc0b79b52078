package sandbox

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAReaderGetsEachKeptByteOnceAndAtItsOffset(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		const ends = 4
		var o Output
		var offset, got int64
		read := func(t *rapid.T) {
			start, data := o.since(offset, rapid.Int64Range(1, 9).Draw(t, "limit"))
			require.True(t, start == offset || offset >= ends && start == ends+o.Dropped, "passed over bytes that were kept")
			for i, b := range data {
				require.Equal(t, byte(start+int64(i)), b)
			}
			offset, got = start+int64(len(data)), int64(len(data))
		}
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				for range rapid.IntRange(1, 9).Draw(t, "bytes") {
					o.Data = append(o.Data, byte(o.written()))
				}
			},
			"cut":  func(*rapid.T) { o.keepEnds(ends) },
			"read": read,
		})
		for got = 1; got > 0; {
			read(t)
		}
		require.Equal(t, o.written(), offset)
	})
}
