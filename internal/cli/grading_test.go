package cli

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACrashIsToldByItsCauseAndNotItsStack(t *testing.T) {
	t.Parallel()
	for said, want := range map[string]string{
		"Traceback (most recent call last):\n    raise KeyError(1)\nKeyError: 1\n":         "KeyError: 1",
		"thread 'main' panicked at 'no', main.rs:1:1\nnote: run with `RUST_BACKTRACE=1`\n": "thread 'main' panicked at 'no', main.rs:1:1",
		"Exception in thread \"main\" Oops\n\tat Main.error(Main.java:1)\n":                `Exception in thread "main" Oops`,
		"first\nlast\n": "last",
	} {
		require.Equal(t, want, gist(said))
	}
}
