package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var auditTable = table[*sandqv1.AuditEntry]{
	header: []string{"INDEX", "TIME", "TYPE", "EXECUTION"},
	row: func(e *sandqv1.AuditEntry) []string {
		return []string{strconv.FormatInt(e.Index, 10), timeText(e.Time), e.Type, e.ExecutionId}
	},
}

func auditCommand() *cobra.Command {
	return group("audit", "Read the audit trail", auditListCommand())
}

func auditListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List entries, newest first; --json gives each one whole", Args: arguments(0)}
	var list listing
	filter, flags := &sandqv1.ListAuditEntriesRequest{}, cmd.Flags()
	list.flag(flags)
	flags.StringVar(&filter.ExecutionId, "execution", "", "only those about the execution with this `ID`")
	flags.StringSliceVar(&filter.Types, "type", nil, "only those of one of these types, such as execution.finished")
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		filter.PageSize = list.pageSize()
		return auditTable.stream(s, s.AuditEntries(ctx, filter), int(list.limit))
	})
}
