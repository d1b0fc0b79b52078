package runner

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"
)

func TestNoRecordsGiveWhatAResultCannotCarry(t *testing.T) {
	t.Parallel()
	text := rapid.OneOf(rapid.Just(`"\ud800"`), rapid.Just("\"\xff\""), rapid.Just("null"), rapid.Just("7"), rapid.Map(rapid.String(), func(s string) string {
		quoted, _ := json.Marshal(s)
		return string(quoted)
	}))
	record := rapid.Custom(func(t *rapid.T) string {
		shape := rapid.SampledFrom([]string{
			`{"value": @}`, `{"error": {"name": @, "line": 3}}`, `{"display": {"text": @}}`, `{"display": {"html": @, "png": "iVBORw0KGgo="}}`,
			`{"display": {"text": "t", "png": @}}`, `{"display": {"text": @`, `@`,
		}).Draw(t, "shape")
		return strings.Repeat(strings.Replace(shape, "@", text.Draw(t, "text"), 1)+"\n", rapid.IntRange(1, 40).Draw(t, "times"))
	})
	rapid.Check(t, func(t *rapid.T) {
		shown, _ := readShown([]byte(strings.Join(rapid.SliceOfN(record, 0, 12).Draw(t, "records"), "")))
		_, err := proto.Marshal(shown)
		require.NoError(t, err)
		require.LessOrEqual(t, len(shown.GetDisplays()), maxDisplays)
		for _, display := range shown.GetDisplays() {
			require.NotZero(t, proto.Size(display))
			require.True(t, display.GetPng() == nil || bytes.HasPrefix(display.GetPng(), []byte(pngSignature)))
		}
	})
}
