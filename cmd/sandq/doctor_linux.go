package main

import (
	"log/slog"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/internal/doctor"
	"github.com/sandq-dev/sandq/worker"
)

func doctorCommand() *cobra.Command {
	var share worker.Share
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Tell what this machine lacks, and how to mend that",
		Long: "Check what a worker needs, and run a job for each runtime and preloaded library.\n" +
			"Start it as you would start the worker: as the same user, in the same kind of cgroup.\n\n" +
			"The status is 1 if a worker could not start. A warning leaves it 0.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), stopSignals()...)
			defer stop()
			return doctor.Examine(ctx, share, cmd.OutOrStdout(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		},
	}
	runtimeFlags(cmd.Flags(), &share)
	return cmd
}
