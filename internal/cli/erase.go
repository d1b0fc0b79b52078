package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

// someKept is the status of an erasure that had to leave some of the executions that it chose.
const someKept ExitStatus = 3

func auditEraseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "erase", Short: "Erase the content of the executions that match all the flags given", Args: arguments(0),
		Example: "  sandq audit erase --end-user u-1042 --dry-run\n  sandq audit erase --end-user u-1042 --reason 'request 5521' --yes",
	}
	cmd.Long = cmd.Short + ". Their entries stay, and so does every proof.\n\nThe status is 3 if some were left, because they are held or have not ended."
	var confirmed bool
	request := &sandqv1.EraseContentRequest{}
	subjectFlags(cmd, &request.ExecutionIds, &request.EndUser, &request.Labels)
	reasonFlag(cmd, &request.Reason)
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "show what would go, and erase nothing")
	cmd.Flags().BoolVar(&confirmed, "yes", false, "erase; it cannot be undone")
	return connected(cmd, func(ctx context.Context, s *session, _ []string) error {
		if !confirmed && !request.DryRun {
			return errors.New("erasing cannot be undone: add --dry-run to see what would go, or --yes to erase")
		}
		report, err := s.API().EraseContent(ctx, request)
		if err != nil {
			return err
		}
		if s.json {
			err = s.printJSON(report)
		} else {
			_, err = io.WriteString(s.stdout, render.Visible(erasureText(report)))
		}
		if err == nil && report.Held+report.Unfinished > 0 {
			return someKept
		}
		return err
	})
}

func erasureText(r *sandqv1.EraseContentResponse) string {
	var text strings.Builder
	if r.Id == "" {
		fmt.Fprintf(&text, "Dry run. Executions that would be erased: %d\n", r.Erased)
	} else {
		fmt.Fprintf(&text, "Erasure %s. Executions erased: %d\n", r.Id, r.Erased)
	}
	for _, line := range []struct {
		count int64
		what  string
		names []string
	}{
		{r.Mentions, "Recorded searches and holds that lose their text", nil},
		{r.Held, "Executions that stay, under these legal holds", r.HoldIds},
		{r.HeldMentions, "Recorded searches and holds whose text stays, under a legal hold", nil},
		{r.Unfinished, "Executions that stay because they have not ended (cancel them or wait, and erase again)", r.UnfinishedIds},
		{r.Shared, "Files and outputs that stay because another execution, an upload or a volume has the same bytes", nil},
		{int64(len(r.FileIds)), "Uploads among them (see `sandq files delete`)", r.FileIds},
		{int64(len(r.Volumes)), "Volumes that the executions wrote to (see `sandq volumes delete`)", r.Volumes},
	} {
		if line.count > 0 {
			fmt.Fprintf(&text, "%s: %d\n", line.what, line.count)
		}
		for _, name := range line.names {
			fmt.Fprintf(&text, "  %s\n", name)
		}
	}
	return text.String()
}

func deleteFileCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete ID", Short: "Delete an upload; jobs that took it keep their copy", Args: arguments(1)}
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		file, err := s.API().DeleteFile(ctx, &sandqv1.DeleteFileRequest{Id: args[0]})
		if err != nil || !s.json {
			return err
		}
		return s.printJSON(file)
	})
}
