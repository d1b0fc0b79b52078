// Package outputschema owns what it means for a program's output to satisfy a JSON Schema.
package outputschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

const draft7Address = "http://json-schema.org/draft-07/schema#"

var typeNames = []string{"array", "boolean", "integer", "null", "number", "object", "string"}

// A Schema is ready to judge by.
type Schema struct{ resolved *jsonschema.Resolved }

// Compile reads a schema, of draft 2020-12 unless it says that it is of draft 7.
func Compile(text []byte) (*Schema, error) {
	schema := &jsonschema.Schema{}
	if err := json.Unmarshal(text, schema); err != nil {
		return nil, err
	}
	// Of the many ways to write a draft's address, the library knows a few.
	switch draft := schema.Schema; {
	case draft == "" || strings.Contains(draft, "2020-12"):
		schema.Schema = ""
	case strings.Contains(draft, "draft-07"):
		schema.Schema = draft7Address
	default:
		return nil, errors.New("$schema names neither draft 2020-12 nor draft-07; use one of those, or leave it out")
	}
	if err := eachSchema(reflect.ValueOf(schema), func(s *jsonschema.Schema) error { return check(s, schema.Schema != "") }); err != nil {
		return nil, err
	}
	resolved, err := schema.Resolve(&jsonschema.ResolveOptions{Loader: func(*url.URL) (*jsonschema.Schema, error) {
		return nil, errors.New("a schema may refer only to its own parts; move what it needs into $defs")
	}})
	return &Schema{resolved}, err
}

// check refuses a misspelt type, for which every program would be blamed, and what only the other
// draft has, which the library would pass over.
func check(s *jsonschema.Schema, draft7 bool) error {
	for _, name := range append([]string{s.Type}, s.Types...) {
		if name != "" && !slices.Contains(typeNames, name) {
			return fmt.Errorf("there is no type %q; the types are %v", name, typeNames)
		}
	}
	switch {
	case !draft7 && (s.ItemsArray != nil || s.AdditionalItems != nil || s.DependencySchemas != nil || s.DependencyStrings != nil):
		return fmt.Errorf("only draft 7 has dependencies, additionalItems and a list of items; set $schema to %q", draft7Address)
	case draft7 && (s.PrefixItems != nil || s.DependentSchemas != nil || s.DependentRequired != nil):
		return errors.New("draft 7 has no prefixItems, dependentSchemas or dependentRequired; leave $schema out")
	}
	return nil
}

// eachSchema visits the schemas within v, until one gives an error.
func eachSchema(v reflect.Value, visit func(*jsonschema.Schema) error) (err error) {
	switch held := v.Interface().(type) {
	case *jsonschema.Schema:
		if held == nil {
			return nil
		}
		err = visit(held)
		for field, value := range v.Elem().Fields() {
			if err == nil && field.IsExported() {
				err = eachSchema(value, visit)
			}
		}
	case []*jsonschema.Schema, map[string]*jsonschema.Schema:
		for _, inner := range v.Seq2() {
			if err == nil {
				err = eachSchema(inner, visit)
			}
		}
	}
	return err
}

// Check says how output fails to be one JSON value that satisfies the schema. A schema can make that
// take any time and memory.
func (s *Schema) Check(output []byte) error {
	var value any
	if err := json.Unmarshal(output, &value); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("%w, at byte %d", err, syntax.Offset)
		}
		return fmt.Errorf("standard output is not one JSON value, as output_schema asks: %w", err)
	}
	if err := s.resolved.Validate(value); err != nil {
		return fmt.Errorf("standard output does not satisfy output_schema: %w", err)
	}
	return nil
}
