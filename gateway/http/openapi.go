package http

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

var (
	// buf generates this from the protos.
	//go:embed openapi.swagger.json
	generatedDocument []byte
	// What the protos cannot say: the bearer scheme, and the routes whose bodies are not JSON.
	//go:embed openapi.extra.json
	extraDocument []byte
)

func openAPIDocument() ([]byte, error) {
	var document, extra map[string]any
	if err := errors.Join(json.Unmarshal(generatedDocument, &document), json.Unmarshal(extraDocument, &extra)); err != nil {
		return nil, fmt.Errorf("reading the OpenAPI document: %w", err)
	}
	overlay(document, extra)
	return json.MarshalIndent(document, "", "  ")
}

// overlay is a JSON merge patch: null removes a member.
func overlay(base, extra map[string]any) {
	for name, value := range extra {
		under, baseIsObject := base[name].(map[string]any)
		if over, isObject := value.(map[string]any); isObject && baseIsObject {
			overlay(under, over)
		} else if value == nil {
			delete(base, name)
		} else {
			base[name] = value
		}
	}
}

func (h *handler) describe(w http.ResponseWriter, _ *http.Request, _ map[string]string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(h.openAPI) // The caller has gone, and there is nobody else to tell.
}
