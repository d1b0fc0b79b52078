package check

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestASchemaThatCannotJudgeIsRefusedBeforeAnyProgramIsBlamed(t *testing.T) {
	t.Parallel()
	for schema, want := range map[string]string{
		`{"properties": {"a": {"anyOf": [{"type": ["null", "strng"]}]}}}`: `no type "strng"`,
		`{"$ref": "file:///schema.json"}`:                                 "only to its own parts",
		`{"$ref": "#/$defs/absent"}`:                                      "absent",
		`{"pattern": "(?=a)"}`:                                            "pattern",
		`{"items": [{}]}`:                                                 "only draft 7",
		`{"not": {"dependencies": {"a": ["b"]}}}`:                         "only draft 7",
		`{"$schema": "draft-07", "prefixItems": [{}]}`:                    "draft 7 has no",
		`{"required": "a"}`:                                               "required",
		`{"$schema": "http://json-schema.org/draft-04/schema#"}`:          "draft-07",
		`{"title": "` + strings.Repeat("a", maxSchemaBytes) + `"}`:        "at most 64 KiB",
		strings.Repeat(`{"not":`, 70) + "{}" + strings.Repeat("}", 70):    "deeper than 64",
	} {
		job := &sandqv1.Job{}
		require.NoError(t, protojson.Unmarshal([]byte(`{"output_schema": `+schema+`}`), job))
		_, err := outputSchema(job)
		assert.ErrorContains(t, err, want)
	}
}
