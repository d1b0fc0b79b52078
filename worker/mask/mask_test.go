package mask_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/worker/mask"
)

// Two letters make secrets overlap themselves and each other, and have no other forms.
func words(least, most int) *rapid.Generator[string] {
	return rapid.StringOfN(rapid.RuneFrom([]rune("ab")), least, most, -1)
}

func slowly(secrets []string, text string, cut bool) string {
	masked := []byte(text)
	for i := range text {
		for _, secret := range secrets {
			if strings.HasPrefix(text[i:], secret) || (cut || len(text)-i >= 8) && strings.HasPrefix(secret, text[i:]) {
				copy(masked[i:], strings.Repeat("*", len(secret)))
			}
		}
	}
	return string(masked)
}

func TestHoweverOutputIsDividedExactlyItsSecretsAreMaskedBeforeTheyAreShown(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		secrets, chunks := rapid.SliceOfN(words(2, 9), 1, 4).Draw(t, "secrets"), rapid.SliceOf(words(0, 12)).Draw(t, "chunks")
		masker, cut := mask.New(secrets), rapid.Bool().Draw(t, "cut")
		stream := masker.Stream()
		var buffer, shown []byte
		for _, chunk := range chunks {
			buffer = append(buffer, chunk...)
			stream.Advance(buffer, len(chunk))
			// What is taken from the buffer can no longer be masked.
			taken := rapid.IntRange(0, len(buffer)-stream.Held()).Draw(t, "taken")
			shown, buffer = append(shown, buffer[:taken]...), slices.Clone(buffer[taken:])
		}
		stream.End(buffer, cut)
		text := []byte(strings.Join(chunks, ""))
		want := slowly(secrets, string(text), cut)
		require.Equal(t, want, string(append(shown, buffer...)))
		require.Equal(t, want, string(masker.Bytes(text, cut)))
		require.Equal(t, strings.Join(chunks, ""), string(text), "the original is kept for grading")
	})
}

func TestNeitherHalfOfASecretShowsAtACut(t *testing.T) {
	t.Parallel()
	const secret = "pässword-€-1234"
	masker := mask.New([]string{secret})
	for i := range secret {
		halves := masker.Part("<"+secret[:i], false, true) + masker.Part(secret[i:]+">", true, false)
		require.Equal(t, "<"+strings.Repeat("*", len(secret))+">", halves)
	}
}

func TestAStreamThatGoesOnAfterItsEndMasksTheRestOfASecret(t *testing.T) {
	t.Parallel()
	const secret = "0123456789abcdef"
	for i := range secret {
		stream, first, second := mask.New([]string{secret}).Stream(), []byte(secret[:i]), []byte(secret[i:]+">")
		stream.Advance(first, len(first))
		stream.End(first, false)
		require.Zero(t, stream.Held())
		stream.Advance(second, len(second))
		require.Equal(t, strings.Repeat("*", len(secret)-i)+">", string(second))
		require.Less(t, len(bytes.Trim(first, "*")), 8)
	}
}

func TestASecretIsMaskedInAURLAndAsOne(t *testing.T) {
	t.Parallel()
	masker := mask.New([]string{"Ab+c d/Ef==", "https://hooks.test/services/T0/key?a=1", "postgres://ann:pass%40word@db/x"})
	for _, text := range []string{"Ab%2Bc+d%2FEf%3D%3D", "Ab%2Bc%20d%2FEf%3D%3D", "Ab%2Bc%20d/Ef%3D%3D", "/services/T0/key?a=1", "pass@word"} {
		require.Equal(t, "/x "+strings.Repeat("*", len(text))+" db", masker.Text("/x "+text+" db"))
	}
}

func TestAValueIsMaskedInTheFormsThatAccidentsGiveIt(t *testing.T) {
	t.Parallel()
	const key, password = "{\r\n  first-line-of-a-key\r\n  second-line-of-it\r\n}", `P\a'ss"w<ord`
	masker := mask.New([]string{key, password, "Mixed-Case-Token"})
	for _, text := range []string{key, "second-line-of-it", `P\\a\'ss"w<ord`, `P\a'ss"w&lt;ord`, "mixed-case-token"} {
		require.Equal(t, "{ "+strings.Repeat("*", len(text))+" }", masker.Text("{ "+text+" }"))
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	require.NoError(t, encoder.Encode([]string{key, password}))
	require.Regexp(t, `^\["\*+","\*+"\]\n$`, masker.Text(encoded.String()))
}

func BenchmarkMasking(b *testing.B) {
	for name, c := range map[string]struct{ secret, text string }{
		"prose":       {"sk-0123456789abcdefghij", "some ordinary words, as a job prints them\n"},
		"overlapping": {strings.Repeat("a", 16<<10), "a"},
	} {
		masker, text := mask.New([]string{c.secret}), bytes.Repeat([]byte(c.text), 1<<20/len(c.text))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				masker.Bytes(text, false)
			}
		})
	}
}
