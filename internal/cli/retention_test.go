package cli

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPeriodThatCouldBeMisreadIsRefused(t *testing.T) {
	t.Parallel()
	var days *int32
	for _, text := range []string{"", "7", "6m", "0d", "-1d", "1.5y", "12h", "d", "99999999999y", "never"} {
		require.ErrorContains(t, keptFor{&days}.Set(text), "90d", text)
	}
	for text, want := range map[string]int32{"90d": 90, "7y": 2562, "forever": 0} {
		require.NoError(t, keptFor{&days}.Set(text))
		require.Equal(t, want, *days)
	}
}
