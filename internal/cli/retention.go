package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var retentionTable = table[*sandqv1.Retention]{
	header: []string{"CONTENT", "ENTRIES", "EXPIRY FROM", "PAST THEIR PERIOD NOW"},
	row: func(r *sandqv1.Retention) []string {
		o := r.GetOverdue()
		return []string{
			daysText(r.ContentDays), daysText(r.EntryDays), timeText(r.EffectiveTime),
			fmt.Sprintf("executions=%s files=%s entries=%s", overdueText(o.GetExecutions()), overdueText(o.GetFiles()), overdueText(o.GetEntries())),
		}
	},
}

func daysText(days int32) string {
	if days == 0 {
		return "forever"
	}
	return fmt.Sprintf("%dd", days)
}

func overdueText(count int32) string {
	if count >= sandqv1.MaxOverdue {
		return fmt.Sprintf("%d+", count)
	}
	return fmt.Sprint(count)
}

// keptFor is a flag for a period of retention. It insists on a unit, and takes no "m", which some
// read as minutes and some as months.
type keptFor struct{ days **int32 }

func (k keptFor) Set(text string) error {
	if text == "forever" {
		*k.days = new(int32(0))
		return nil
	}
	// A year counts as the longer kind, so that nothing goes a day early.
	for unit, days := range map[string]int32{"d": 1, "y": 366} {
		if number, ok := strings.CutSuffix(text, unit); ok {
			if n, err := strconv.ParseUint(number, 10, 20); err == nil && n > 0 {
				*k.days = new(int32(n) * days)
				return nil
			}
		}
	}
	return errors.New("give days (90d), years (7y) or forever")
}

func (keptFor) Type() string   { return "PERIOD" }
func (keptFor) String() string { return "" }

func auditRetentionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "retention", Short: "Show how long content and entries are kept, or set that", Args: arguments(0)}
	cmd.AddCommand(setRetentionCommand())
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		retention, err := s.API().GetRetention(ctx, &sandqv1.GetRetentionRequest{})
		if err != nil {
			return err
		}
		return retentionTable.print(s, retention)
	})
}

func setRetentionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "set", Short: "Change a period; after one is shortened, nothing expires for a day", Args: arguments(0),
		Example: "  sandq audit retention set --content 90d --entries 7y",
	}
	request, flags := &sandqv1.UpdateRetentionRequest{}, cmd.Flags()
	flags.Var(keptFor{&request.ContentDays}, "content", "how long code, input, output and uploads are kept: 90d, 2y or forever")
	flags.Var(keptFor{&request.EntryDays}, "entries", "how long audit entries are kept")
	flags.BoolVar(&request.DryRun, "dry-run", false, "show what would go, and change nothing")
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		if request.ContentDays == nil && request.EntryDays == nil {
			return errors.New("give --content, --entries or both")
		}
		retention, err := s.API().UpdateRetention(ctx, request)
		if err != nil {
			return err
		}
		if from := retention.GetEffectiveTime(); request.DryRun {
			defer s.note("this was a dry run; nothing has changed")
		} else if from.AsTime().After(time.Now()) {
			defer s.note("from %s, what is past its period is deleted for good; until then, setting a longer one undoes this", timeText(from))
		}
		return retentionTable.print(s, retention)
	})
}
