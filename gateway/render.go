package gateway

import (
	"cmp"
	"context"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

const maxRenderingBytes = 16 << 20

func (s *service) RenderExecution(ctx context.Context, request *sandqv1.RenderExecutionRequest) (*sandqv1.Rendering, error) {
	id, err := readID("execution", request.GetId())
	if err != nil {
		return nil, err
	}
	budget := int(cmp.Or(request.GetMaxBytes(), render.DefaultBytes))
	if budget < render.MinBytes || budget > maxRenderingBytes {
		return nil, check.Faultf("max_bytes", "is %d; give %d to %d, or 0 for the default", budget, render.MinBytes, maxRenderingBytes)
	}
	execution, err := s.read(ctx, id)
	if err != nil {
		return nil, err
	}
	return &sandqv1.Rendering{Text: render.Result(execution, budget)}, nil
}
