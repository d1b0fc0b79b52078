package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var executionTable = table[*sandqv1.Execution]{
	header: []string{"ID", "CREATED", "STATE", "LANGUAGE", "EXIT", "WALL", "PRINCIPAL", "LABELS"},
	row: func(e *sandqv1.Execution) []string {
		exit, wall := "-", "-"
		if e.Result != nil && e.Result.ExitCode >= 0 {
			exit, wall = strconv.Itoa(int(e.Result.ExitCode)), secondsText(e.Result.WallSeconds)
		}
		return []string{
			e.Id, timeText(e.CreateTime), e.State.String(), languageText(e), exit, wall, e.Principal, (*pairs)(&e.Labels).String(),
		}
	},
}

func listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List executions, newest first", Args: arguments(0),
		Example: "  sandq list --state failed,timed_out --since 2h --label task=eval",
	}
	var list listing
	filter, flags := &sandqv1.ListExecutionsRequest{}, cmd.Flags()
	list.flag(flags)
	enumsFlag(cmd, &filter.States, sandqv1.State_value, "state", "only those in one of these states")
	flags.StringVarP(&filter.Language, "language", "l", "", "only those in this language")
	flags.Var((*pairs)(&filter.Labels), "label", "only those with this label")
	flags.StringVar(&filter.BatchId, "batch", "", "only those of the batch with this `ID`")
	flags.StringVar(&filter.Principal, "principal", "", "only those submitted by this principal")
	flags.StringVar(&filter.EndUser, "end-user", "", "only those run for this end user")
	flags.Var(moment{&filter.StartTime, -1}, "since", "only those created since then: 2h, 7d, a date in UTC or a time")
	flags.Var(moment{&filter.EndTime, -1}, "before", "only those created before then")
	offer(cmd, "language", language.Names())
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		filter.PageSize = list.pageSize()
		return executionTable.stream(s, s.List(ctx, filter), int(list.limit))
	})
}
