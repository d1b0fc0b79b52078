package check

import (
	"encoding/json"

	"github.com/sandq-dev/sandq/internal/outputschema"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	maxSchemaBytes = 64 << 10
	// Reading a schema takes time in proportion to its size times its depth.
	maxSchemaDepth = 64
)

// outputSchema gives the job's as JSON, if it has one.
func outputSchema(job *sandqv1.Job) ([]byte, error) {
	if job.GetOutputSchema() == nil {
		return nil, nil
	}
	if job.GetGrading() != nil {
		return nil, Faultf("output_schema", "is set along with grading; a checker can judge each case's output")
	}
	schema := job.GetOutputSchema().AsMap()
	if depth(schema) > maxSchemaDepth {
		return nil, Faultf("output_schema", "nests deeper than %d levels; move parts of it into $defs", maxSchemaDepth)
	}
	text, _ := json.Marshal(schema) // AsMap gives only what JSON can hold.
	if len(text) > maxSchemaBytes {
		return nil, Faultf("output_schema", "is %d bytes; give at most %d KiB", len(text), maxSchemaBytes>>10)
	}
	if _, err := outputschema.Compile(text); err != nil {
		return nil, Faultf("output_schema", "%.500v", err)
	}
	return text, nil
}

func depth(value any) (deepest int) {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			deepest = max(deepest, 1+depth(inner))
		}
	case []any:
		for _, inner := range value {
			deepest = max(deepest, 1+depth(inner))
		}
	}
	return deepest
}
