package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

var approvalTable = table[*sandqv1.Execution]{
	header: []string{"ID", "CREATED", "EXPIRES", "PRINCIPAL", "LANGUAGE", "RULES", "LABELS"},
	row: func(e *sandqv1.Execution) []string {
		var rules []string
		for _, finding := range e.Findings {
			if !slices.Contains(rules, finding.Rule) {
				rules = append(rules, finding.Rule)
			}
		}
		return []string{
			e.Id, timeText(e.CreateTime), timeText(e.Approval.GetExpireTime()), e.Principal, e.Language, strings.Join(rules, ","), (*pairs)(&e.Labels).String(),
		}
	},
}

func approvalsCommand() *cobra.Command {
	return group("approvals", "Decide on the jobs that wait for approval", listApprovalsCommand(), showApprovalCommand(),
		decideCommand("approve", "Let jobs run", (*client.Client).Approve), decideCommand("deny", "Reject jobs", (*client.Client).Deny))
}

func listApprovalsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the jobs that wait, newest first", Args: arguments(0)}
	var list listing
	filter := &sandqv1.ListExecutionsRequest{States: []sandqv1.State{sandqv1.State_AWAITING_APPROVAL}}
	list.flag(cmd.Flags())
	cmd.Flags().Var(utf8Text{&filter.BatchId}, "batch", "only those of the batch with this `ID`")
	cmd.Flags().Var(utf8Text{&filter.Principal}, "principal", "only those submitted by this principal")
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		filter.PageSize = list.pageSize()
		return approvalTable.stream(s, s.List(ctx, filter), int(list.limit))
	})
}

func showApprovalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "show ID", Short: "Show all that a job would run and be given, with the findings on their lines", Args: arguments(1),
		Long: "Show all that a job would run and be given, with the findings on their lines. Characters that could\n" +
			"not be seen are spelt out, as \\u202e. With --json, print the execution and then the job.",
	}
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		execution, err := s.Get(ctx, args[0])
		if err != nil {
			return err
		}
		job, err := s.Job(ctx, args[0])
		if err != nil {
			return err
		}
		if s.json {
			return errors.Join(s.printJSON(execution), s.printJSON(job))
		}
		return printForReview(s.stdout, execution, job)
	})
}

func decideCommand(name, short string, decide func(c *client.Client, ctx context.Context, id, reason string) (*sandqv1.Execution, error)) *cobra.Command {
	cmd := &cobra.Command{Use: name + " ID...", Short: short, Args: cobra.MinimumNArgs(1)}
	var reason string
	cmd.Flags().Var(utf8Text{&reason}, "reason", "why, for the submitter and the record; a denial needs one")
	return connected(cmd, func(ctx context.Context, s *session, ids []string) error {
		var decided []*sandqv1.Execution
		var failures []error
		for _, id := range ids {
			execution, err := decide(s.Client, ctx, id, reason)
			if err != nil {
				failures = append(failures, errors.New(describe(err)))
				continue
			}
			decided = append(decided, execution)
		}
		if len(decided) > 0 {
			failures = append(failures, executionTable.print(s, decided...))
		}
		return errors.Join(failures...)
	})
}

// approvalText is empty for a job that was never held.
func approvalText(e *sandqv1.Execution) string {
	a, verb := e.Approval, "denied"
	switch {
	case a == nil:
		return ""
	case a.Approver == "" && e.Result == nil:
		return "awaited until " + timeText(a.ExpireTime)
	case a.Approver == "":
		return "never given"
	case a.Approved:
		verb = "given"
	}
	return strings.TrimSuffix(fmt.Sprintf("%s by %s at %s: %s", verb, a.Approver, timeText(a.DecideTime), a.Reason), ": ")
}

// tellScreening says what the policy made of a job that was just submitted. The message of a
// rejected one has its findings already.
func (s *session) tellScreening(e *sandqv1.Execution) {
	for _, finding := range e.Findings {
		if finding.Action != sandqv1.Action_DENY {
			s.note("%s", render.VisibleLine(findingText(finding)))
		}
	}
	if e.State == sandqv1.State_AWAITING_APPROVAL {
		s.note("waiting for approval until %s; an approver can see it with `sandq approvals show %s`", timeText(e.Approval.GetExpireTime()), e.Id)
	}
}
