package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var batchTable = table[*sandqv1.Batch]{
	header: []string{"BATCH", "ENDED", "STATES"},
	row: func(b *sandqv1.Batch) []string {
		return []string{b.Id, fmt.Sprintf("%d of %d", b.Finished, b.Size), tally(b.States)}
	},
}

func cancelCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cancel ID", Short: "Cancel an execution, or all that is left of a batch", Args: arguments(1)}
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		execution, err := s.Cancel(ctx, args[0])
		if status.Code(err) == codes.NotFound {
			return s.cancelBatch(ctx, args[0])
		}
		if err == nil && execution.Result == nil {
			execution, err = s.Wait(ctx, execution.Id)
		}
		if err != nil {
			return err
		}
		return executionTable.print(s, execution)
	})
}

func (s *session) cancelBatch(ctx context.Context, id string) error {
	batch, err := s.CancelBatch(ctx, id)
	if status.Code(err) == codes.NotFound {
		return fmt.Errorf("no execution or batch that this key can see has the id %s", id)
	}
	if err != nil {
		return err
	}
	return batchTable.print(s, batch)
}
