package main

import (
	"log/slog"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/internal/doctor"
)

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Tell what this machine lacks, and how to mend that",
		Long: "Check what a worker needs, and run a job for each language and preloaded library.\n" +
			"Start it as you would start the worker: as the same user, in the same kind of cgroup.\n\n" +
			"The status is 1 if a worker could not start. A warning leaves it 0.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), stopSignals()...)
			defer stop()
			return doctor.Examine(ctx, cmd.OutOrStdout(), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)))
		},
	}
}
