package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/gateway/mcp"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func mcpCommand() *cobra.Command {
	var secrets []string
	cmd := connected(&cobra.Command{
		Use: "mcp", Short: "Serve the Model Context Protocol on standard input and output", Args: arguments(0),
		Long: "Serves the Model Context Protocol on standard input and output, for a host that starts this command.\n" +
			"A host that speaks HTTP can use a gateway's /mcp instead.",
	}, func(ctx context.Context, s *session, _ []string) error {
		// A wrong address or key then shows in the host's log, and not first to the model.
		if _, err := s.API().GetCaller(ctx, &sandqv1.GetCallerRequest{KeyOnly: true}); err != nil {
			return err
		}
		return mcp.ServeStdio(ctx, s.API(), secrets)
	})
	cmd.Flags().StringArrayVar(&secrets, "secret", nil, "give every run the secret with this `NAME`")
	return cmd
}
