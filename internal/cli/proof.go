package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

// Status 1 is for a command that could not do its work, and so has found nothing either way.
const (
	disproved ExitStatus = 2
	restored  ExitStatus = 3
)

func auditPublicKeyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "public-key", Short: "Print the key that verifies this installation's bundles", Args: arguments(0)}
	all := cmd.Flags().Bool("retired", false, "also print the keys before it, for bundles made before a rotation")
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		reply, err := s.API().GetAuditKeys(ctx, &sandqv1.GetAuditKeysRequest{})
		if err != nil {
			return err
		}
		if s.json {
			return s.printJSON(reply)
		}
		keys := []string{reply.Key}
		if *all {
			keys = slices.Concat(reply.RetiredKeys, keys)
		}
		_, err = fmt.Fprintln(s.stdout, render.Visible(strings.Join(keys, "\n")))
		return err
	})
}

var sealTable = table[*sandqv1.AuditSeal]{
	header: []string{"ENTRIES", "SEALED", "LAST SEAL", "LAG"},
	row: func(s *sandqv1.AuditSeal) []string {
		return []string{strconv.FormatInt(s.LogSize, 10), strconv.FormatInt(s.SealedSize, 10), timeText(s.SealTime), secondsText(s.LagSeconds)}
	},
}

// Sealing takes under a second, and a restart of every scheduler well under this.
const maxLagSeconds = 300

// sealTrouble is what the server itself admits to be wrong with a log, if anything.
func sealTrouble(seal *sandqv1.AuditSeal) string {
	switch {
	case seal.Fault != "":
		return "the server reports that sealing has stopped: " + seal.Fault
	case seal.LagSeconds > maxLagSeconds:
		return "entries have waited " + secondsText(seal.LagSeconds) + " to be sealed: no scheduler seems to be running"
	}
	return ""
}

func auditStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show how far the trail is sealed; exit with 2 if sealing has stopped", Args: arguments(0)}
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		seal, err := s.API().GetAuditSeal(ctx, &sandqv1.GetAuditSealRequest{})
		if err != nil {
			return err
		}
		if err := sealTable.print(s, seal); err != nil {
			return err
		}
		if trouble := sealTrouble(seal); trouble != "" {
			s.note("%s", trouble)
		} else if len(seal.StoppedLogs) == 0 {
			return nil
		}
		if len(seal.StoppedLogs) > 0 {
			s.note("sealing has stopped for these logs: %s", strings.Join(seal.StoppedLogs, ", "))
		}
		return disproved
	})
}

func auditReceiptCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "receipt ID", Short: "Write the proof of one execution, for `sandq audit verify`", Args: arguments(1)}
	out := cmd.Flags().String("out", "", "the `FILE` to write (default: standard output)")
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		return s.writeWhole(*out, func(w io.Writer) error { return s.AuditReceipt(ctx, args[0], w) })
	})
}

func auditCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check", Short: "Have the server compare all that it stores with the seals; exit with 2 if anything differs", Args: arguments(0),
		Long: "Have the server compare the entries, the tree, the stored content and the search indexes with the seals.\n" +
			"That finds what was done to the database. To rely on no server, use export and verify.",
	}
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		last := &sandqv1.CheckAuditLogResponse{}
		err := s.CheckAuditLog(ctx, func(progress *sandqv1.CheckAuditLogResponse) error {
			if last = progress; s.json {
				return s.printJSON(progress)
			}
			for _, fault := range progress.Faults {
				fmt.Fprintln(s.stdout, render.VisibleLine(fault))
			}
			return nil
		})
		switch {
		case err != nil:
			return err
		case last.FaultCount > 0:
			s.note("FAILED: %s in %s", counted(last.FaultCount, "fault", "faults"), entriesText(last.Entries))
			return disproved
		case !s.json:
			_, err = fmt.Fprintf(s.stdout, "The database matches its seals: %s, %s, and the search indexes.\nGone, as the log records: %s and %s.\n",
				entriesText(last.Entries), valuesText(last.Values), entriesText(last.ExpiredEntries), valuesText(last.RemovedValues))
		}
		return err
	})
}

func counted(count int64, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return strconv.FormatInt(count, 10) + " " + many
}

func entriesText(count int64) string { return counted(count, "entry", "entries") }
func valuesText(count int64) string  { return counted(count, "value", "values") }
