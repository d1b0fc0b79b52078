package runner

import (
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/conform"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// holdToSchema fails a job that has otherwise succeeded, if its output does not satisfy its schema.
func (out *outputs) holdToSchema(outcome *fleetv1.Outcome, stdout sandbox.Output) error {
	if out.spec.GetOutputSchema() == nil || outcome.GetState() != sandqv1.State_SUCCEEDED {
		return nil
	}
	schema, err := (&inputs{ctx: out.ctx, blobs: out.blobs}).load(out.spec.GetOutputSchema())
	if err != nil {
		return err
	}
	wrong := "standard output is too long to keep whole, so it cannot satisfy output_schema"
	if stdout.Dropped == 0 {
		wrong, err = conform.Check(schema, stdout.Data)
	}
	if wrong != "" {
		outcome.State, outcome.Message = sandqv1.State_FAILED, wrong
	}
	return err
}
