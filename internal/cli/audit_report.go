package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

func auditReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report", Short: "Sum up a period's executions by principal, language and outcome", Args: arguments(0),
		Example: "  sandq audit report --since 2026-03 --until 2026-03",
	}
	filter := auditFilterFlags(cmd)
	cmd.Flags().Lookup("type").Hidden = true
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		report, err := s.AuditReport(ctx, filter)
		if err != nil {
			return err
		}
		if s.json {
			s.notePeriod(filter)
			return s.printJSON(report)
		}
		return printReport(s.stdout, filter, report)
	})
}

func printReport(out io.Writer, filter *sandqv1.AuditFilter, report *sandqv1.AuditReport) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "Executions submitted %s: %d\n", periodText(filter), report.Executions)
	if conditions := conditionsText(filter); conditions != "" {
		fmt.Fprintf(w, "Counting only: %s\n", render.VisibleLine(conditions))
	}
	if report.Executions == 0 {
		return w.Flush()
	}
	principal := func(t *sandqv1.AuditTotal) string { return render.VisibleLine(t.Principal) }
	language := func(t *sandqv1.AuditTotal) string { return render.VisibleLine(cmp.Or(t.Language, "(unknown)")) }
	outcome := func(t *sandqv1.AuditTotal) string { return outcomeText(t.State) }
	section := func(header string, name func(*sandqv1.AuditTotal) string) {
		counts := map[string]int64{}
		for _, total := range report.Totals {
			counts[name(total)] += total.Executions
		}
		fmt.Fprintf(w, "\n%s\tEXECUTIONS\tSHARE\n", header)
		mostFirst := func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) }
		for _, name := range slices.SortedFunc(maps.Keys(counts), mostFirst) {
			fmt.Fprintf(w, "%s\t%10d\t%5.1f%%\n", name, counts[name], 100*float64(counts[name])/float64(report.Executions))
		}
	}
	section("PRINCIPAL", principal)
	section("LANGUAGE", language)
	section("OUTCOME", outcome)
	section("PRINCIPAL\tLANGUAGE\tOUTCOME", func(t *sandqv1.AuditTotal) string { return principal(t) + "\t" + language(t) + "\t" + outcome(t) })
	return w.Flush()
}

// conditionsText names all that a filter has but its period, so that no part passes for the whole.
func conditionsText(f *sandqv1.AuditFilter) string {
	var states, conditions []string
	for _, state := range f.States {
		states = append(states, state.String())
	}
	for _, field := range [][2]string{
		{"execution", f.ExecutionId}, {"principal", f.Principal}, {"language", f.Language}, {"state", strings.Join(states, " or ")},
		{"end user", f.EndUser}, {"labels", (*pairs)(&f.Labels).String()}, {"code with SHA-256", f.CodeSha256}, {"code containing", f.CodeContains},
	} {
		if field[1] != "" {
			conditions = append(conditions, fmt.Sprintf("%s %q", field[0], field[1]))
		}
	}
	return strings.Join(conditions, ", ")
}

func outcomeText(state sandqv1.State) string {
	if state == sandqv1.State_STATE_UNSPECIFIED {
		return "(not ended)"
	}
	return state.String()
}
