package conform_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/worker/conform"
)

func TestOutputIsJudgedAndNoSchemaTakesTheWorkerDown(t *testing.T) {
	t.Parallel()
	const score = `{"type": "object", "required": ["n"], "properties": {"n": {"type": "integer", "maximum": 9}}}`
	for _, c := range []struct{ schema, output, wrong string }{
		{score, "{\"n\": 3}\r\n", ""},
		{score, `{"n": 10}`, "/properties/n: maximum"},
		{score, `{}`, `missing properties: ["n"]`},
		{score, "", "not one JSON value"},
		{score, "{\"n\": 3}\ndone", "not one JSON value, as output_schema asks: invalid character 'd' after top-level value, at byte 10"},
		{score, `"` + strings.Repeat("é", 1<<20) + `"`, `want "object"`},
		{`{"$ref": "#"}`, "1", "could not be checked"},
		{`{"$schema": "https://json-schema.org/draft-07/schema", "items": [{"const": 1}]}`, "[1, 2]", ""},
		{`{}`, "null", ""},
	} {
		wrong, err := conform.Check([]byte(c.schema), []byte(c.output))
		require.NoError(t, err)
		assert.Contains(t, wrong, c.wrong)
		assert.Equal(t, c.wrong == "", wrong == "", wrong)
		assert.Less(t, len(wrong), 1000)
	}
}
