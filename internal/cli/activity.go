package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var activityTable = table[*sandqv1.ActivityStep]{
	header: []string{"FROM", "ENDED", "SUCCEEDED", "P50", "P95", "P99"},
	row: func(s *sandqv1.ActivityStep) []string {
		latency := []string{"-", "-", "-"}
		if p := s.Latency; p != nil {
			latency = []string{secondsText(p.P50Seconds), secondsText(p.P95Seconds), secondsText(p.P99Seconds)}
		}
		return append([]string{timeText(s.StartTime), fmt.Sprint(s.Executions), fmt.Sprint(s.States[sandqv1.State_SUCCEEDED.String()])}, latency...)
	},
}

func activityCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "activity", Short: "Show throughput and latency over time", Args: arguments(0), Example: "  sandq activity --last 24h"}
	period := secondsFlag(time.Hour.Seconds())
	cmd.Flags().Var(&period, "last", "how far to look back, up to 30d")
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		activity, err := s.Activity(ctx, time.Duration(float64(period)*float64(time.Second)))
		if err != nil {
			return err
		}
		return activityTable.print(s, slices.DeleteFunc(activity.Steps, func(step *sandqv1.ActivityStep) bool { return step.Executions == 0 })...)
	})
}

var batchesTable = table[*sandqv1.Batch]{
	header: []string{"ID", "CREATED", "PRINCIPAL", "JOBS", "ENDED", "SUCCEEDED", "STATUS"},
	row: func(b *sandqv1.Batch) []string {
		status := "open"
		switch {
		case b.Cancelled:
			status = "cancelled"
		case b.Finished < b.Size:
			status = "running"
		case b.Closed:
			status = "done"
		}
		succeeded := b.States[sandqv1.State_SUCCEEDED.String()]
		return []string{b.Id, timeText(b.CreateTime), b.Principal, fmt.Sprint(b.Size), fmt.Sprint(b.Finished), fmt.Sprint(succeeded), status}
	},
}

func batchesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "batches", Short: "List batches with their progress, newest first", Args: arguments(0)}
	var list listing
	list.flag(cmd.Flags())
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		return batchesTable.stream(s, s.Batches(ctx), int(list.limit))
	})
}
