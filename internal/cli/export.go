package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

const bundleFormat = "bundle"

// exportOptions are the flags of `audit export`.
type exportOptions struct {
	format, out, cursor                string
	follow, withoutContent, sealedOnly bool
	filter                             *sandqv1.AuditFilter
}

func auditExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export", Short: "Export entries, oldest first: as a bundle to verify, or for a script, a spreadsheet or a SIEM", Args: arguments(0),
		Example: "  sandq audit export --since 2026-03 --until 2026-03 --out march.bundle\n" +
			"  sandq audit export --format csv --end-user u-1042 --out u-1042.csv\n" +
			"  sandq audit export --format ocsf --follow --out /var/log/sandq/audit.jsonl",
	}
	o, flags := exportOptions{filter: auditFilterFlags(cmd)}, cmd.Flags()
	flags.StringVar(&o.format, "format", "", "bundle, jsonl, csv or ocsf; only a bundle can be verified (default: csv if --out ends in .csv, or else bundle)")
	flags.StringVarP(&o.out, "out", "o", "", "write to this `FILE` instead of standard output")
	flags.BoolVar(&o.withoutContent, "without-content", false, "leave out code, input, output, addresses and all else that entries only commit to")
	flags.BoolVar(&o.sealedOnly, "sealed-only", false, "bundle what is sealed already, without waiting for the rest")
	flags.BoolVarP(&o.follow, "follow", "f", false, "go on writing entries as they are committed")
	flags.StringVar(&o.cursor, "cursor", "", "keep the place in this `FILE`, and add only what is new since the last run (default with --follow: --out's name and .cursor)")
	offer(cmd, "format", []string{bundleFormat, "jsonl", "csv", "ocsf"})
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		// Or Ctrl-C would leave a partial file, or a line without its cursor.
		ctx, stop := interruptible(ctx)
		defer stop()
		err := s.export(ctx, o)
		if err != nil && ctx.Err() != nil {
			if o.follow {
				return nil
			}
			return interrupted
		}
		return err
	})
}

func (o exportOptions) chosenFormat() string {
	if o.format == "" && strings.EqualFold(filepath.Ext(o.out), ".csv") {
		return "csv"
	}
	return cmp.Or(strings.ToLower(o.format), bundleFormat)
}

func (s *session) export(ctx context.Context, o exportOptions) error {
	o.format = o.chosenFormat()
	format := sandqv1.ExportFormat(sandqv1.ExportFormat_value[strings.ToUpper(o.format)])
	goesOn := o.follow || o.cursor != ""
	switch {
	case o.format != bundleFormat && format == sandqv1.ExportFormat_EXPORT_FORMAT_UNSPECIFIED:
		return fmt.Errorf("--format: %q is unknown; give bundle, jsonl, csv or ocsf", o.format)
	case goesOn && (o.format == bundleFormat || format == sandqv1.ExportFormat_CSV):
		return errors.New("--follow and --cursor add lines to what is there: give --format jsonl or --format ocsf")
	case goesOn && len(o.filter.States) > 0:
		return errors.New("with --state, --follow and --cursor would pass over the entries of executions that have not yet ended: leave it out")
	case goesOn && o.filter.EndTime != nil:
		return errors.New("--follow and --cursor go to the end of the trail: leave out --until")
	case o.sealedOnly && o.format != bundleFormat:
		return errors.New("--sealed-only is for a bundle: no other format waits for a seal")
	case o.format == bundleFormat && isStdout(o.out) && isTerminal(s.stdout):
		return errors.New("a bundle is not for reading on a terminal: give --out FILE, or --format jsonl")
	}
	if isTerminal(s.stdout) {
		s.stdout = inertWriter{s.stdout}
	}
	request := &sandqv1.ExportAuditEntriesRequest{Filter: o.filter, Format: format, WithoutContent: o.withoutContent, Follow: o.follow}
	if goesOn {
		return s.feed(ctx, request, o.out, o.cursor)
	}
	s.notePeriod(o.filter)
	return s.writeWhole(o.out, func(w io.Writer) error {
		if o.format == bundleFormat {
			return s.exportBundle(ctx, &sandqv1.ExportAuditBundleRequest{Filter: o.filter, WithoutContent: o.withoutContent, SealedOnly: o.sealedOnly}, w)
		}
		return s.ExportAudit(ctx, request, func(part *sandqv1.ExportAuditEntriesResponse) error {
			_, err := w.Write(part.Data)
			return err
		})
	})
}

// An inertWriter keeps users' text from steering a terminal.
type inertWriter struct{ to io.Writer }

func (w inertWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.to, render.Visible(strings.ReplaceAll(string(p), "\r\n", "\n")))
	return len(p), err
}
