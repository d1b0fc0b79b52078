package cli

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASizeIsReadAsItIsWrittenAndNeverOverflows(t *testing.T) {
	t.Parallel()
	var size byteSize
	for text, want := range map[string]byteSize{"7B": 7, "500GiB": 500 << 30, "8191PiB": 8191 << 50} {
		require.NoError(t, size.Set(text))
		require.Equal(t, want, size)
		require.Equal(t, text, size.String())
	}
	for _, text := range []string{"", "GiB", "-1", "1.5GiB", "5GB", "8192PiB"} {
		require.Error(t, size.Set(text), text)
	}
}
