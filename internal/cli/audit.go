package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var auditTable = table[*sandqv1.AuditEntry]{
	header: []string{"INDEX", "TIME", "TYPE", "PRINCIPAL", "EXECUTION", "LANGUAGE", "OUTCOME", "ABOUT"},
	row: func(e *sandqv1.AuditEntry) []string {
		outcome := "-"
		if e.State != sandqv1.State_STATE_UNSPECIFIED {
			outcome = e.State.String()
		}
		return []string{
			strconv.FormatInt(e.Index, 10), timeText(e.Time), e.Type, cmp.Or(e.Principal, "-"), cmp.Or(e.ExecutionId, "-"), cmp.Or(e.Language, "-"), outcome,
			about(e),
		}
	},
}

// about says whom or what an entry concerns, such as who was given a key, unless that is an execution.
func about(e *sandqv1.AuditEntry) string {
	var body struct {
		Tenant, Principal, Owner, Worker, Method, Reason, Secret string
		Roles                                                    []string
		Count                                                    int64
	}
	if e.ExecutionId != "" || json.Unmarshal([]byte(e.Body), &body) != nil {
		return "-"
	}
	words := []string{body.Tenant, body.Principal, strings.Join(body.Roles, ","), body.Worker, body.Method, body.Owner, body.Secret}
	if body.Count > 0 { // Only a summary's reason is a word.
		words = append(words, fmt.Sprintf("%s (%s)", body.Reason, several(body.Count, "call", "calls")))
	}
	return cmp.Or(strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " "), "-")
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
