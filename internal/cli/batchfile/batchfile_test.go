package batchfile_test

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/internal/cli/batchfile"
)

func read(t require.TestingT, text string) (codes []string, digest []byte) {
	file, err := batchfile.Read(strings.NewReader(text))
	require.NoError(t, err)
	for job, err := range file.Jobs() {
		require.NoError(t, err)
		codes = append(codes, job.Code)
	}
	require.Len(t, codes, file.Len)
	require.NoError(t, file.Close())
	return codes, file.Digest
}

func TestAFileAsWindowsSavesItReadsLikeACleanOne(t *testing.T) {
	t.Parallel()
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.String(), 1, 5).Draw(t, "codes")
		var clean, messy strings.Builder
		for _, code := range want {
			line, err := json.Marshal(map[string]string{"code": code})
			require.NoError(t, err)
			clean.WriteString(string(line) + "\n")
			messy.WriteString(rapid.SampledFrom([]string{"\n", "\r\n", "\r\n \t\r\n "}).Draw(t, "gap") + string(line))
		}
		saved, err := rapid.SampledFrom(encodings).Draw(t, "encoding").NewEncoder().String(messy.String())
		require.NoError(t, err)
		got, digest := read(t, saved)
		require.Equal(t, want, got)
		_, cleanDigest := read(t, clean.String())
		require.Equal(t, cleanDigest, digest)
	})
}

func TestAnotherOrderOrCountIsAnotherInput(t *testing.T) {
	t.Parallel()
	a, b, digests := `{"code": "a"}`+"\n", `{"code": "b"}`+"\n", map[string]bool{}
	for _, text := range []string{a, a + a, a + b, b + a} {
		_, digest := read(t, text)
		digests[string(digest)] = true
	}
	require.Len(t, digests, 4)
}

func TestAMalformedLineIsNamedByItsRealNumber(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		`{"cod": "x"}`:                             `line 4: unknown field "cod"`,
		`{"code": "x"`:                             "line 4: unexpected EOF",
		`{"code": 1}`:                              "line 4: invalid value for string field code",
		`{"code": "a", "code": "b"}`:               `line 4: duplicate field "code"`,
		`{"code": "\ud83d"}`:                       `line 4: \ud83d is half of a character`,
		`{"code": "\uDE00 and more"}`:              `line 4: \uDE00 is half of a character`,
		`{"code": "\ud83d\ude00 \\ud83d", "x": 1}`: `line 4: unknown field "x"`,
		`{} {}`:                   "line 4: unexpected token {",
		`[{}]`:                    "line 4: unexpected token [",
		"{\"code\": \"caf\xe9\"}": "line 4: invalid UTF-8",
	} {
		_, err := batchfile.Read(strings.NewReader("{}\r\n\r\n\n" + line + "\n{}\n"))
		require.ErrorContains(t, err, want)
	}
}

func TestALongLineIsRead(t *testing.T) {
	t.Parallel()
	code := strings.Repeat("x", 5<<20)
	got, _ := read(t, `{"code": "`+code+`"}`)
	require.Len(t, got[0], len(code))
}

func TestAnInputCutShortByAnErrorIsNotRun(t *testing.T) {
	t.Parallel()
	broken := errors.New("broken")
	_, err := batchfile.Read(io.MultiReader(strings.NewReader("{}\n"), iotest.ErrReader(broken)))
	require.ErrorIs(t, err, broken)
}

func BenchmarkRead(b *testing.B) {
	read(b, strings.Repeat(`{"language": "python", "code": "print(12345 * 3)", "labels": {"task": "t/1"}}`+"\n", b.N))
}
