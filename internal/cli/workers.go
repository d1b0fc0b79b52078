package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var workerTable = table[*sandqv1.Worker]{
	header: []string{"NAME", "STATE", "HEARD", "CPUS", "MEMORY-MB", "DISK-MB", "RUNNING", "WAITING", "RUNTIMES", "LABELS"},
	row: func(w *sandqv1.Worker) []string {
		return []string{
			w.Name, strings.ToLower(w.State.String()), timeText(w.HeardTime),
			fmt.Sprintf("%d/%d", w.CpusInUse, w.Cpus), fmt.Sprintf("%d/%d", w.MemoryMbInUse, w.MemoryMb),
			fmt.Sprint(w.DiskMb), fmt.Sprint(w.RunningJobs), fmt.Sprint(w.WaitingJobs),
			strings.Join(slices.Sorted(maps.Keys(w.Runtimes)), ","), cmp.Or((*pairs)(&w.Labels).String(), "-"),
		}
	},
}

func workersCommand() *cobra.Command {
	cmd := connected(&cobra.Command{Use: "workers", Short: "List the fleet, as an admin of the operator's tenant", Args: cobra.NoArgs}, listWorkers)
	cmd.AddCommand(connected(&cobra.Command{
		Use: "drain NAME", Short: "Have a worker finish what it runs and exit, as on SIGTERM", Args: arguments(1),
	}, drainWorker))
	return cmd
}

func listWorkers(ctx context.Context, s *session, _ []string) error {
	reply, err := s.API().ListWorkers(ctx, &sandqv1.ListWorkersRequest{})
	if err != nil {
		return err
	}
	return workerTable.print(s, reply.Workers...)
}

func drainWorker(ctx context.Context, s *session, args []string) error {
	reply, err := s.API().DrainWorker(ctx, &sandqv1.DrainWorkerRequest{Name: args[0]})
	if err != nil {
		return err
	}
	return workerTable.print(s, reply.Workers...)
}
