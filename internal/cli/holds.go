package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var holdTable = table[*sandqv1.Hold]{
	header: []string{"ID", "PLACED", "BY", "COVERS", "REASON"},
	row: func(h *sandqv1.Hold) []string {
		return []string{h.Id, timeText(h.CreateTime), h.Creator, scopeText(h.Scope), h.Reason}
	},
}

func scopeText(scope *sandqv1.HoldScope) string {
	var parts []string
	add := func(set bool, text string) {
		if set {
			parts = append(parts, text)
		}
	}
	add(scope.WholeTenant, "the whole tenant")
	add(len(scope.ExecutionIds) > 0, "executions "+strings.Join(scope.ExecutionIds, " "))
	add(scope.EndUser != "", "end user "+scope.EndUser)
	add(len(scope.Labels) > 0, "labels "+(*pairs)(&scope.Labels).String())
	add(scope.Principal != "", "principal "+scope.Principal)
	add(scope.StartTime != nil, "from "+timeText(scope.StartTime))
	add(scope.EndTime != nil, "before "+timeText(scope.EndTime))
	return strings.Join(parts, ", ")
}

func auditHoldsCommand() *cobra.Command {
	return group("holds", "Manage legal holds, which override expiry and erasure", createHoldCommand(), releaseHoldCommand(),
		connected(&cobra.Command{Use: "list", Short: "List the holds in force", Args: arguments(0)}, listHolds))
}

func createHoldCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create", Short: "Keep what matches all the flags given, now or later", Args: arguments(0),
		Example: "  sandq audit holds create --end-user u-1042 --reason 'case 2026-114'\n" +
			"  sandq audit holds create --principal ci --since 2026-03-01 --until 2026-03-31 --reason 'case 2026-115'",
	}
	scope, flags := &sandqv1.HoldScope{}, cmd.Flags()
	request := &sandqv1.CreateHoldRequest{Scope: scope}
	subjectFlags(cmd, &scope.ExecutionIds, &scope.EndUser, &scope.Labels)
	flags.Var(utf8Text{&scope.Principal}, "principal", "what this principal submitted, uploaded or did")
	flags.Var(periodEnd{&scope.StartTime, false}, "since", "from then on: a day in UTC (2026-03-01), a month, a time with its zone, or how long ago (7d)")
	flags.Var(periodEnd{&scope.EndTime, true}, "until", "up to then; a day or a month is included whole")
	flags.BoolVar(&scope.WholeTenant, "whole-tenant", false, "everything")
	reasonFlag(cmd, &request.Reason)
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		hold, err := s.API().CreateHold(ctx, request)
		if err != nil {
			return err
		}
		return holdTable.print(s, hold)
	})
}

// subjectFlags refuses empty values, so that a shell variable that was not set cannot widen a choice.
func subjectFlags(cmd *cobra.Command, executions *[]string, endUser *string, labels *map[string]string) {
	cmd.Flags().Func("execution", "the execution with this `ID`; repeat it, or put commas between", func(text string) error {
		*executions = append(*executions, strings.Split(text, ",")...)
		return nil
	})
	cmd.Flags().Var(utf8Text{endUser}, "end-user", "executions run for this end user")
	cmd.Flags().Var((*pairs)(labels), "label", "executions with this label")
}

func reasonFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().Var(utf8Text{reason}, "reason", "why; it is kept for ever, so give a case's number and not a name")
}

func listHolds(ctx context.Context, s *session, _ []string) error {
	reply, err := s.API().ListHolds(ctx, &sandqv1.ListHoldsRequest{})
	if err != nil {
		return err
	}
	return holdTable.print(s, reply.Holds...)
}

func releaseHoldCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "release ID", Short: "End a hold; what only it kept past its period goes at once", Args: arguments(1)}
	request := &sandqv1.ReleaseHoldRequest{}
	reasonFlag(cmd, &request.Reason)
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		request.Id = args[0]
		hold, err := s.API().ReleaseHold(ctx, request)
		if err != nil {
			return err
		}
		return holdTable.print(s, hold)
	})
}
