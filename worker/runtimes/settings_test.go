package runtimes

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/language"
)

func load(t *testing.T, text string) (map[string]Settings, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "runtimes.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	all, err := Load(path)
	named := map[string]Settings{}
	for _, s := range all {
		named[s.Name] = s
	}
	return named, err
}

func TestFileChangesOnlyWhatItNamesHoweverItWasSaved(t *testing.T) {
	usual, err := load(t, "")
	require.NoError(t, err)
	assert.Len(t, usual, len(language.Names()))

	const text = `runtimes:
  go:
    disabled: true
    env: {A: 1}
  go-next:
    language: Golang
    env: {B: off}
    compile: |
      one
      two
`
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		all, err := load(t, saved)
		require.NoError(t, err)
		assert.NotContains(t, all, "go")
		next := all["go-next"]
		assert.Equal(t, []string{"go", "main.go", "off", "", "local"}, []string{next.Language, next.Source, next.Env["B"], next.Env["A"], next.Env["GOTOOLCHAIN"]})
		assert.Equal(t, Command{"/bin/sh", "-c", "one\ntwo\n", "sh"}, next.Compile)
		assert.Equal(t, usual["go"].Run, next.Run)
		assert.Equal(t, usual["rust"], all["rust"])
	}
}

func TestMistakeInTheFileIsNamedWithItsLine(t *testing.T) {
	for entry, want := range map[string]string{
		"python:\n    prefx: /opt/v":                  `line 3: there is no setting "prefx"`,
		"python:\n    image:\n      url: x":           `line 4: there is no setting "url"`,
		"python:\n    mounts: /opt/v":                 "line 3: cannot unmarshal",
		"python: {}\n  python: {}":                    "line 3: mapping key",
		"python: {}\n---\nruntimes:":                  "second document",
		"pyhton: {prefix: /opt/v}":                    `line 2: runtime "pyhton": set "language"`,
		"py: {prefix: /opt/v}":                        "write python",
		"python: {language: bash}":                    "kept for its usual runtime",
		"My/Env: {language: python}":                  "is not a name",
		"bash:\n    probe: echo \"a #b\"":             "line 3: YAML takes",
		"python: {prefix: venv}":                      "not a full path",
		"python: {mounts: [/opt/]}":                   "their own /opt/sandq",
		"python: {mounts: [/x/../job/data]}":          "their own /job",
		"python: {root: /r, image: {tarball: t}}":     "not both",
		"python: {source: ../main.py}":                "plain file name",
		"python: {profiles: {data: [numpy]}}":         "needs a name other than",
		"python: {profiles: {ml: [scikit-learn]}}":    "as they are imported",
		"bash: {profiles: {ml: [numpy]}}":             "only Python",
		"bash: {env: {A=B: c}}":                       `cannot set "A=B"`,
		"go: {prepare: [{name: a, when: (, run: b}]}": "line 2: error parsing regexp",
		"go: {prepare: [{name: ../a, run: b}]}":       "is not a name",
	} {
		_, err := load(t, "runtimes:\n  "+entry+"\n")
		assert.ErrorContains(t, err, want, entry)
	}
}

func TestDigestFollowsVersionAndPackagesAlone(t *testing.T) {
	digest := func(name, printed string) string {
		r := Runtime{Settings: Settings{Name: name, Prefix: "/" + name}}
		require.NoError(t, r.Identify(printed))
		return r.Digest
	}
	assert.Equal(t, digest("a", "3.1\nx 1\ny 2\n"), digest("b", "3.1\ny 2\n\nx 1\nx 0"))
	digests := []string{digest("a", "3.1\nx 1"), digest("a", "3.2\nx 1"), digest("a", "3.1\nx 2"), digest("a", "3.1\nx 1\ny"), digest("a", "3.1")}
	assert.Len(t, slices.Compact(slices.Sorted(slices.Values(digests))), len(digests))
}

func TestOwnProfileIsChosenOnlyForWhatNoOtherHas(t *testing.T) {
	own := ownProfiles{"ml": {"numpy", "sklearn.tree"}, "stats": {"scipy.stats", "sklearn", "json"}}
	for source, want := range map[string]Profile{
		"import json": Wide, "import numpy": Data, "from sklearn import svm": "ml", "import sklearn, scipy, pandas": "stats",
	} {
		assert.Equal(t, want, Traits{Source: source, CPUs: 1, MemoryMB: 1024}.wants(own), source)
	}
}

func TestCacheThatOthersCouldChangeIsRefused(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, Cache(folder).Check())
	require.NoError(t, os.Chmod(folder, 0o777))
	assert.ErrorContains(t, Cache(folder).Check(), "others may write")
}
