package policy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/internal/policy"
)

const everyKey = `# Café
rules:
  - name: sockets
    imports: &network [socket, ssl]
    action: approve
    languages: [py]
    message: Use the files that you were given.
  - functions: *network
    action: flag
network:
  allow: [example.com, "*.example.org:8443"]
approval:
  wait: 2d
unanalysable: flag
`

func TestAFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	want := parse(t, everyKey)
	assert.Equal(t, 48*time.Hour, want.ApprovalWait())
	assert.Equal(t, []string{"*.example.org:8443", "example.com"}, want.Hosts().Strings())
	crlf := strings.ReplaceAll(everyKey, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for _, saved := range []string{"\uFEFF" + everyKey, crlf, wide, "---\n" + everyKey + "---\n", strings.TrimSpace(everyKey)} {
		assert.Equal(t, want, parse(t, saved), "%q", saved)
	}
}

func TestAnEmptyFileBlocksNothing(t *testing.T) {
	t.Parallel()
	for _, empty := range []string{"", "# Nothing yet.\n", "---\n", "{}", "rules:\nnetwork:\n", "rules: []"} {
		p := parse(t, empty)
		assert.False(t, p.HasRules())
		assert.Empty(t, p.Hosts())
		assert.Equal(t, 24*time.Hour, p.ApprovalWait())
		assert.Zero(t, check(t, p, job("c", "anything")))
	}
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"\nrule: []": `line 2: "rule" is not a key of a policy; did you mean rules?`,
		"rules:\n- check: delete_files\n  acton: deny":                              `line 3: "acton" is not a key of a rule; did you mean action?`,
		"rules:\n- check: delete-file":                                              `line 2: "delete-file" is not a check; did you mean delete_files?`,
		"rules:\n- check: every_job\n  action: Aprove":                              `line 3: "Aprove" is not an action; did you mean approve?`,
		"rules:\n- denied_imports: [a]":                                             `did you mean imports?`,
		"rules:\n- denied_languages: [c]":                                           `use one of action,`,
		"unanalyzable: deny":                                                        `did you mean unanalysable?`,
		"unanalysable: nothing":                                                     `use one of approve, deny, flag`,
		"rules:\n- allowed_languages: [bash,\n   pyton]":                            `line 3: "pyton" is not a built-in language; did you mean python?`,
		"rules:\n- action: deny":                                                    "line 2: this rule looks for nothing",
		"rules:\n- imports: [a]\n  commands: [b]":                                   "line 2: this rule has both imports and commands",
		"rules:\n- delete_files":                                                    "line 2: a rule is written as key: value",
		"rules:\n- imports: a, b":                                                   `line 2: "a, b" is not a name`,
		"rules:\n- imports: []":                                                     "line 2: imports lists nothing",
		"rules:\n- allowed_imports:":                                                "line 2: allowed_imports lists nothing",
		"rules:\n- commands: [rm -rf]":                                              `line 2: "rm -rf" is not a command's name`,
		"rules:\n- functions: ['os.exec*']":                                         `line 2: "os.exec*" is not a name`,
		"rules:\n- {name: a, imports: b}\n- {name: a, imports: c}":                  "line 3: the name a is taken",
		"rules:\n- {name: require_approval, imports: b}":                            "line 2: the name require_approval is taken",
		"rules: []\nrules: []":                                                      "line 2: rules is on line 1 already",
		"rules: []\n---\nrules: []":                                                 "line 2: a second document",
		"rules:\n\t- imports: a":                                                    "line 2: YAML is indented with spaces",
		"network:\n  allow: [https://example.com]":                                  "line 2: \"https://example.com\": give a host",
		"```yaml\nrules: []\n```":                                                   "line 1: this is Markdown's fence",
		"rules: []\nunanalysable:\u00a0deny":                                        "line 2: YAML does not take a no-break space",
		"network:\n  allow: [*.example.com]":                                        "in quotes",
		"approval:\n  wait: 60":                                                     `line 2: "60" is not a time`,
		"approval:\n  wait: 65535d":                                                 `line 2: "65535d" is not a time`,
		"# caf\xe9\nrules: []":                                                      "UTF-8",
		"\"\\e[2J\": 1":                                                             `"\u001b[2J" is not a key`,
		"rules: &a [*a]":                                                            "a rule is written as",
		strings.Repeat("#", policy.MaxBytes+1):                                      "shorten it",
		strings.Repeat("[", policy.MaxBytes):                                        "depth",
		"rules:\n" + strings.Repeat("- imports: a\n", 101):                          "line 102: a policy has at most 100 rules",
		"rules:\n- imports: &a [" + strings.Repeat("a,", 9000) + "]\n- imports: *a": "at most 10000 names",
	} {
		_, err := policy.Parse([]byte(text))
		assert.ErrorContains(t, err, want, "%.100q", text)
	}
}

func TestNoKeyCanBeMisspeltUnnoticed(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.SampledFrom(strings.Fields("rules name imports action languages message functions network allow approval wait unanalysable")).Draw(t, "key")
		at := strings.Index(everyKey, key+":")
		slip := at + rapid.IntRange(0, len(key)-1).Draw(t, "letter")
		_, err := policy.Parse([]byte(everyKey[:slip] + rapid.SampledFrom([]string{"", "z", "qx"}).Draw(t, "instead") + everyKey[slip+1:]))
		require.ErrorContains(t, err, fmt.Sprintf("line %d: ", 1+strings.Count(everyKey[:at], "\n")))
		require.ErrorContains(t, err, "did you mean "+key+"?")
	})
}
