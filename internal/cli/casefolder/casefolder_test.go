package casefolder_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/cli/casefolder"
)

func folder(files map[string]string) fstest.MapFS {
	all := fstest.MapFS{}
	for name, content := range files {
		all[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return all
}

func TestCasesAreReadAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	saved := folder(map[string]string{
		"10.in": "\x00\r\n\xff", "10.ans": "", "2.in": "\ufeffa\r\n", "2.OUT": "\xff\xfeb\x00\r\x00\n\x00",
		"secret/1.in": "", "secret/1.out": "", "._2.in": "", ".git/x.in": "", "README": "",
	})
	names, cases, err := casefolder.Read(saved, casefolder.Options{})
	require.NoError(t, err)
	require.Equal(t, []string{"2", "10", "secret/1"}, names)
	require.Equal(t, []string{"a\n", "b\n", "\x00\r\n\xff"}, []string{string(cases[0].StdinBytes), string(cases[0].ExpectedStdoutBytes), string(cases[1].StdinBytes)})

	_, cases, err = casefolder.Read(saved, casefolder.Options{Exact: true})
	require.NoError(t, err)
	require.Equal(t, "\ufeffa\r\n", string(cases[0].StdinBytes))
}

func TestNoCaseIsPassedOverInSilence(t *testing.T) {
	t.Parallel()
	for words, files := range map[string]map[string]string{
		"no cases":           {"1.txt": ""},
		"has no input":       {"1.in": "", "1.out": "", "2.out": ""},
		"no expected output": {"1.in": ""},
		"keep one":           {"1.in": "", "1.out": "", "1.ans": ""},
		"over 32 MiB":        {"1.in": strings.Repeat("x", 32<<20+1), "1.out": ""},
	} {
		_, _, err := casefolder.Read(folder(files), casefolder.Options{})
		require.ErrorContains(t, err, words)
	}
	_, cases, err := casefolder.Read(folder(map[string]string{"1.in": ""}), casefolder.Options{Checked: true})
	require.NoError(t, err)
	require.Len(t, cases, 1)
}
