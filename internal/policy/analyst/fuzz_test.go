package analyst

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzAnalyse runs in this process, where the fuzzer sees what is covered and a panic is not contained.
func FuzzAnalyse(f *testing.F) {
	f.Add("import os as o\ndef f(a=o, *b: int):\n  while 1: [getattr(a, f'r{c}')(x) for x in b if (c := x)]\n")
	f.Add("const {a: [b = 1], ...c} = require('fs'); x: for (;;) { try { c[`r${b}`]?.(...b) } catch { continue x } }")
	f.Add("c='env -u A'; f() { $c xargs -I{} sh -c \"$1\" <<-E\n\t$c\n\tE\n}; until f; do find -exec {} +; done &")
	f.Fuzz(func(t *testing.T, source string) {
		// Enough for any shape, and too little for the nesting that only a budget ends.
		source = source[:min(len(source), 160)]
		for _, language := range []string{"python", "javascript", "typescript", "bash"} {
			for _, use := range analyse(&Request{Language: language, Source: source}).Uses {
				require.NotZero(t, use.Kind)
				require.LessOrEqual(t, use.Line, 1+len(source)-len(strings.NewReplacer("\n", "", "\r", "", "\u2028", "", "\u2029", "").Replace(source)))
			}
		}
	})
}
