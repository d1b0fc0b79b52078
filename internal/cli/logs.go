package cli

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "logs ID", Short: "Print an execution's output so far, or follow it", Args: arguments(1),
		Long: "Print an execution's output, that of each attempt in turn, byte for byte and each stream to its own.\n" +
			"Ctrl-C leaves the job running.",
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on until the execution ends")
	return connected(cmd, func(ctx context.Context, s *session, args []string) error {
		pieces := s.StreamOutput(ctx, &sandqv1.StreamOutputRequest{Id: args[0], Follow: *follow})
		if s.json {
			for piece, err := range pieces {
				if err == nil {
					err = s.printJSON(piece)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}
		return (&relay{session: s}).passAll(pieces)
	})
}

// A relay passes a program's output on, and keeps sandq's own words on lines of their own.
type relay struct {
	*session
	attempt int32
	midLine bool
	// compilerTold says that the compiler's output has been passed on.
	compilerTold bool
	caseNames    []string
}

func (r *relay) passAll(pieces iter.Seq2[*sandqv1.OutputPiece, error]) error {
	for piece, err := range pieces {
		if err != nil {
			return err
		}
		attempt := piece.GetEnd().GetAttempt()
		if r.attempt != 0 && attempt != r.attempt {
			r.remark("the job was started again, as attempt %d", attempt)
		}
		r.attempt = attempt
		if dropped := piece.GetDroppedBytes(); dropped > 0 {
			r.remark("%d bytes of %s are missing here", dropped, streamNames[piece.GetStream()])
		}
		if err := r.pass(piece.GetStream(), piece.GetData()); err != nil {
			return err
		}
	}
	return nil
}

var streamNames = map[sandqv1.Stream]string{sandqv1.Stream_STDOUT: "standard output", sandqv1.Stream_STDERR: "standard error"}

func (r *relay) pass(stream sandqv1.Stream, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	w := r.stdout
	if stream == sandqv1.Stream_STDERR {
		w, r.midLine = r.stderr, data[len(data)-1] != '\n'
	}
	_, err := w.Write(data)
	return err
}

func (r *relay) remark(format string, args ...any) {
	if r.midLine {
		fmt.Fprintln(r.stderr)
	}
	r.midLine = false
	r.note(format, args...)
}
