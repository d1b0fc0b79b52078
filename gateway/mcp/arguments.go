package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// omitNulls takes a null argument as one that was left out. Models that must fill in every field write those.
func omitNulls(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil && bytes.Contains(call.Params.Arguments, []byte("null")) {
			var arguments map[string]any
			if json.Unmarshal(call.Params.Arguments, &arguments) == nil && arguments != nil {
				dropNulls(arguments)
				call.Params.Arguments, _ = json.Marshal(arguments) // It came from JSON.
			}
		}
		return next(ctx, method, request)
	}
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, inner any) bool {
			dropNulls(inner)
			return inner == nil
		})
	case []any:
		for _, inner := range value {
			dropNulls(inner)
		}
	}
}
