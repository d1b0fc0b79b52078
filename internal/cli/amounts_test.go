package cli

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALimitIsReadWithOrWithoutItsUnit(t *testing.T) {
	t.Parallel()
	var seconds secondsFlag
	for text, want := range map[string]secondsFlag{"1.5": 1.5, "0": 0, "250ms": 0.25, "72h": 259200, "3d": 259200, "0.5d12h": 86400} {
		require.NoError(t, seconds.Set(text))
		require.InDelta(t, float64(want), float64(seconds), 1e-9, text)
	}
	for _, text := range []string{"", "d", "3 d", "3d5", "1d-1h", "-1h", "3days", "99999999999d"} {
		require.Error(t, seconds.Set(text), text)
	}
	var size megabytesFlag
	for text, want := range map[string]megabytesFlag{"512": 512, "512M": 512, "20G": 20480, "1.5gb": 1536, "1TiB": 1 << 20, "0.1M": 1} {
		require.NoError(t, size.Set(text))
		require.Equal(t, want, size, text)
	}
	for _, text := range []string{"", "G", "-1", "5B", "5K", "2048T"} {
		require.Error(t, size.Set(text), text)
	}
}
