package cli

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var auditTable = table[*sandqv1.AuditEntry]{
	header: []string{"INDEX", "TIME", "TYPE", "PRINCIPAL", "EXECUTION", "LANGUAGE", "OUTCOME"},
	row: func(e *sandqv1.AuditEntry) []string {
		outcome := "-"
		if e.State != sandqv1.State_STATE_UNSPECIFIED {
			outcome = e.State.String()
		}
		return []string{
			strconv.FormatInt(e.Index, 10), timeText(e.Time), e.Type, cmp.Or(e.Principal, "-"), cmp.Or(e.ExecutionId, "-"), cmp.Or(e.Language, "-"), outcome,
		}
	},
}

func auditCommand() *cobra.Command {
	return group("audit", "Read the audit trail",
		auditListCommand(), auditShowCommand(), auditReportCommand(), auditExportCommand(),
		auditStatusCommand(), auditPublicKeyCommand(), auditVerifyCommand(), auditReceiptCommand(), auditWatchCommand(), auditCheckCommand(),
		auditRetentionCommand(), auditHoldsCommand(), auditEraseCommand(),
	)
}

func auditListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List entries, newest first; --json gives each one whole", Args: arguments(0),
		Example: "  sandq audit list --since 2026-03-01 --until 2026-03-31 --end-user u-1042\n" +
			"  sandq audit list --since 7d --code-contains subprocess --type execution.accepted",
	}
	var list listing
	list.flag(cmd.Flags())
	filter := auditFilterFlags(cmd)
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		s.notePeriod(filter)
		request := &sandqv1.ListAuditEntriesRequest{Filter: filter, PageSize: list.pageSize()}
		return auditTable.stream(s, s.AuditEntries(ctx, request), int(list.limit))
	})
}
