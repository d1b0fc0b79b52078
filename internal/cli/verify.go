package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/audit/bundle"
	"github.com/sandq-dev/sandq/render"
)

// A verdict is what verify says, as --json prints it.
type verdict struct {
	Verified bool   `json:"verified"`
	Problem  string `json:"problem,omitempty"`
	BadEntry *int64 `json:"first_bad_entry,omitempty"`
	*bundle.Report
	Proved    []string `json:"proved,omitempty"`
	NotProved []string `json:"not_proved,omitempty"`
}

func auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify FILE --key KEY", Short: "Verify a bundle or a receipt offline; exit with 2 if it does not hold", Args: arguments(1),
		Long: "Verify a bundle or a receipt against a public key, and say what it does and does not prove.\n" +
			"It needs no server and no API key. FILE may be - for standard input.",
	}
	readTrust := trustFlag(cmd)
	s := &session{}
	cmd.Flags().BoolVar(&s.json, "json", false, "print the verdict as one JSON object")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s.stdin, s.stdout, s.stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
		trust, err := readTrust()
		if err != nil {
			return err
		}
		file, err := s.open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		report, err := bundle.Verify(file, trust)
		if failure, ok := errors.AsType[*bundle.Failure](err); ok {
			v := verdict{Problem: failure.Error()}
			if failure.Entry >= 0 {
				v.BadEntry = &failure.Entry
			}
			return errors.Join(s.printVerdict(v), disproved)
		}
		if err != nil {
			return err
		}
		return s.printVerdict(explain(report))
	}
	return cmd
}

func (s *session) printVerdict(v verdict) error {
	if s.json {
		return s.printValue(v)
	}
	var text strings.Builder
	line := func(format string, args ...any) {
		text.WriteString(render.VisibleLine(fmt.Sprintf(format, args...)) + "\n")
	}
	section := func(title string, items []string) {
		text.WriteString("\n" + title + "\n")
		for _, item := range items {
			line("  - %s", item)
		}
	}
	if v.Verified {
		line("VERIFIED: %s of the log %q, under a seal of %s.", entriesText(v.Entries), v.Log, entriesText(v.SealedSize))
		for _, step := range v.Steps {
			line("  %s  %s (entry %d)", step.Time, step.Type, step.Index)
			for _, name := range slices.Sorted(maps.Keys(step.Digests)) {
				line("      SHA-256 of %-13s %s", name, step.Digests[name])
			}
		}
		section("Proved:", v.Proved)
		section("Not proved:", v.NotProved)
	} else {
		line("NOT VERIFIED: %s.", v.Problem)
		line("Rely on nothing in this file.")
	}
	_, err := fmt.Fprint(s.stdout, text.String())
	return err
}

func explain(r *bundle.Report) verdict {
	v := verdict{Verified: true, Report: r}
	v.proved("The holder of the key sealed each of these entries, at its place in the log, exactly as it stands here.")
	v.proved("The file has not been changed since it was exported.")
	v.explainExtent()
	v.explainContent()
	if r.ExpiredEntries+r.ExpiredValues > 0 {
		v.proved("Each expiry kept to a retention period that the log had recorded before it.")
	}
	if r.ExpiredEntries+r.ExpiredValues+r.ErasedValues > 0 {
		v.notProved("That each removal was justified, or that no legal hold forbade it.")
	}
	for _, restore := range r.Restores {
		v.notProved("What was lost when the database was restored from a backup, before entry %d. The operator wrote, in epoch %s: %q.",
			restore.Index, restore.Epoch, restore.Explanation)
	}
	if r.Epoch != "" && len(r.Restores) == 0 {
		v.notProved("What was lost when the database was restored from a backup, most recently in epoch %s.", r.Epoch)
	}
	v.notProved("That the log was never rolled back, or shown differently to others. `sandq audit watch` tells that.")
	v.notProved("That the entries were true when written, or the server's clock right.")
	return v
}

func (v *verdict) proved(format string, args ...any) {
	v.Proved = append(v.Proved, fmt.Sprintf(format, args...))
}

func (v *verdict) notProved(format string, args ...any) {
	v.NotProved = append(v.NotProved, fmt.Sprintf(format, args...))
}

func (v *verdict) explainExtent() {
	from := "the start of the log"
	if !v.Start.IsZero() {
		from = v.Start.UTC().Format(time.RFC3339Nano)
	}
	complete := "It is complete"
	if v.ExpiredEntries > 0 {
		complete += ", but for what has expired"
	}
	switch {
	case v.Claim == bundle.Receipt:
		v.proved("All of them are about the execution %s.", v.Execution)
		v.notProved("That the log has no other entries about it. A receipt proves inclusion only.")
	case v.Claim == bundle.Selection:
		v.notProved("That these are all the entries that match the filter%s. A filtered bundle proves inclusion only.", strings.TrimRight(" "+v.Filter, " "))
	case v.Closed:
		v.proved("%s: no entry is missing from %s until just before %s.", complete, from, v.End.UTC().Format(time.RFC3339Nano))
	default:
		v.proved("%s: no entry is missing from %s up to the seal.", complete, from)
		v.notProved("Anything after the seal. The last entry here is dated %s.", v.LastTime)
	}
	if v.ExpiredEntries > 0 {
		v.proved("The log itself records the expiry of the %s not here.", counted(v.ExpiredEntries, "entry that is", "entries that are"))
		v.notProved("What the expired entries said.")
	}
}

func (v *verdict) explainContent() {
	switch v.Content {
	case bundle.NoContent:
		v.notProved("What any code, input or output was, or that it is still stored. The bundle was exported without content.")
	case bundle.BriefContent:
		v.proved("The entries commit to the %s given here, whole or as a SHA-256.", valuesText(v.Values))
	case bundle.AllContent:
		v.proved("The entries commit to the code, input, output and other content given here: %s and %s.",
			valuesText(v.Values), counted(v.Files, "file", "files"))
	}
	if v.ErasedValues+v.ExpiredValues > 0 {
		v.proved("The log itself records the removal of all content that is gone: %s erased, and %d expired.", valuesText(v.ErasedValues), v.ExpiredValues)
		v.notProved("What the erased or expired content was.")
	}
}
