package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/internal/cli/batchfile"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func batchCommand() *cobra.Command {
	return connected(&cobra.Command{
		Use:   "batch FILE|-",
		Short: "Run a file of jobs, one JSON object a line",
		Long: "Run a file of jobs, one JSON object a line, and print one execution a line in the same order.\n" +
			"The whole file is checked before anything runs. If the command is interrupted, give it the same\n" +
			"input again: it prints every result, and runs no job twice. The status is 0 once every job has\n" +
			"its result, whatever the results are.",
		Example: `  echo '{"language": "python", "code": "print(1)"}' | sandq batch -`,
		Args:    arguments(1),
	}, runBatch)
}

func runBatch(ctx context.Context, s *session, args []string) error {
	input, err := s.open(args[0])
	if err != nil {
		return err
	}
	defer input.Close()
	file, err := batchfile.Read(input)
	if err != nil {
		return fmt.Errorf("nothing was run: %w", err)
	}
	defer file.Close()
	if file.Len == 0 {
		s.note("the input holds no jobs")
		return nil
	}
	batch, mark, err := s.openBatch(ctx, file)
	if err != nil {
		return err
	}
	defer mark.release()

	ctx, stop := interruptible(ctx)
	defer stop()
	shown := newProgress(s.stderr, batch, file.Len)
	err = s.printResults(ctx, batch, file, shown)
	shown.clear()
	if err != nil {
		if ctx.Err() != nil {
			err = interrupted
		}
		s.note("stopped, but the jobs already sent go on. Give the same input again to resume, or: sandq cancel %s", batch.Id)
		return err
	}
	s.note("%s", shown.summary())
	if shown.batch.Cancelled {
		err = fmt.Errorf("the batch was cancelled; %d of its jobs had not been sent", file.Len-int(shown.batch.Size))
	}
	return errors.Join(err, mark.remove())
}

// openBatch finds the batch that an interrupted run of this input left, or opens a new one.
func (s *session) openBatch(ctx context.Context, file *batchfile.File) (*sandqv1.Batch, *bookmark, error) {
	caller, err := s.API().GetCaller(ctx, &sandqv1.GetCallerRequest{})
	if err != nil {
		return nil, nil, err
	}
	for {
		mark, err := claimBookmark(bookmarkKey(caller, file.Digest))
		if err != nil {
			s.note("this batch cannot be resumed if it is interrupted: %v", err)
		}
		batch, err := s.CreateBatch(ctx, mark.requestID())
		if err != nil {
			mark.release()
			return nil, nil, err
		}
		if !batch.Cancelled {
			if batch.Size > 0 {
				s.note("resuming batch %s, where %d of %d jobs have ended", batch.Id, batch.Finished, file.Len)
			}
			return batch, mark, nil
		}
		s.note("the last run of this input (batch %s) was cancelled, so it starts anew", batch.Id)
		if err := mark.remove(); err != nil {
			return nil, nil, err
		}
	}
}

func (s *session) printResults(ctx context.Context, batch *sandqv1.Batch, file *batchfile.File, shown *progress) error {
	out, sharesScreen := newJSONWriter(s.stdout), isTerminal(s.stdout)
	var allSent bool
	for update, err := range s.Drive(ctx, batch, file.Jobs()) {
		if err != nil {
			return err
		}
		if sharesScreen {
			shown.clear()
		}
		for _, execution := range update.Executions {
			if err := out.print(execution); err != nil {
				return err
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
		if progress := update.Batch; progress.GetClosed() && !allSent {
			if allSent = true; progress.Finished < progress.Size && s.holdsAny(ctx, batch.Id) {
				shown.clear()
				s.note("some jobs are waiting for approval; an approver can see them with `sandq approvals list --batch %s`", batch.Id)
			}
		}
		shown.update(update.Batch)
	}
	return nil
}

// holdsAny is only for a hint, so it says no if it cannot tell.
func (s *session) holdsAny(ctx context.Context, batch string) bool {
	page, _ := s.API().ListExecutions(ctx, &sandqv1.ListExecutionsRequest{
		BatchId: batch, States: []sandqv1.State{sandqv1.State_AWAITING_APPROVAL}, PageSize: 1,
	})
	return len(page.GetExecutions()) > 0
}
