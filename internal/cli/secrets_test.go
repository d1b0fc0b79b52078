package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestThePromptNeverTakesPartOfASecretForTheWhole(t *testing.T) {
	t.Parallel()
	var screen strings.Builder
	longest := strings.Repeat("z", maxTyped)
	value, err := readHiddenLine(strings.NewReader(longest+"\r"), &screen)
	require.NoError(t, err)
	require.Equal(t, longest, value)
	for _, pasted := range []string{longest + "z\r", "zz\rzz", longest[:255] + "\rzz\r"} {
		_, err := readHiddenLine(strings.NewReader(pasted), &screen)
		require.ErrorContains(t, err, "--from-file")
	}
	require.NotContains(t, screen.String(), "z")
}
