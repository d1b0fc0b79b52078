//go:build linux

package operations

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A placeholder is a variable, a command's output, or a word in capitals such as PASSWORD.
var secret = regexp.MustCompile(strings.Join([]string{
	`PRIVATE KEY-----`, `\bS[OAU][A-Z2-7]{56}\b`, `\beyJ[\w-]+\.eyJ`, // PEM, a NATS seed, a JWT
	`://[^/\s:@]+:[a-z0-9][^/\s@]*@`,
	`(?:PASSWORD|API_KEY)(?:=|: +)["']?[a-z0-9]`, `\$\{\w*(?:PASSWORD|KEY)\w*:?[-=]`,
	`(?m)^\s*(?:password|token): +["']?[a-z0-9]`, `(?i:PASSWORD) '`,
	`AUTH_METHOD|(?m:^\s*host\w* .* trust$)`,
}, "|"))

func TestNoShippedFileHasAPasswordOrKey(t *testing.T) {
	t.Parallel()
	for _, bad := range []string{
		"postgres://sandq:sandq@db", "POSTGRES_PASSWORD: changeme", "PGPASSWORD=x", "${POSTGRES_PASSWORD:-X}", "  password: s3cret",
		"CREATE ROLE a PASSWORD 'X'", "host all all all trust", "SU" + strings.Repeat("A", 56), "-----BEGIN PRIVATE KEY-----",
	} {
		require.Regexp(t, secret, bad)
	}
	for _, root := range []string{"deploy", "docs", "examples", "migrations", "README.md"} {
		require.NoError(t, filepath.WalkDir(filepath.Join(checkout, root), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := os.ReadFile(path)
			require.Empty(t, secret.FindAllString(string(text), -1), path)
			return err
		}))
	}
}
