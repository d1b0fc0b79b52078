package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// noVerdict is the status of `sandq run` when the program has none to pass on. env, timeout and
// docker use it in the same way.
const noVerdict ExitStatus = 125

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] FILE|-c CODE|- [ARG...]",
		Short: "Run a program, as its interpreter would",
		Long: "Run a program in a sandbox. Its output and exit status are passed on, and so is standard input\n" +
			"unless that is a terminal. Ctrl-C cancels it. Whatever follows FILE goes to the program.\n" +
			"The status is 125 if sandq could not run it.",
		Example: "  sandq run -c 'print(6 * 7)'\n" +
			"  sandq run --file data.csv --save out plot.py\n" +
			"  echo hello | sandq run -l bash -c 'tr a-z A-Z'",
	}
	options := newJobOptions(cmd)
	saveDir := saveFlag(cmd)
	cmd.Flags().SetInterspersed(false)
	connected(cmd, func(ctx context.Context, s *session, args []string) error {
		job, err := options.build(ctx, s, args)
		if err != nil {
			return err
		}
		execution, cancelled, err := s.runOrCancel(ctx, job)
		if err != nil {
			return err
		}
		if err := errors.Join(s.passOn(execution), s.deliverFiles(ctx, execution, *saveDir)); err != nil {
			return err
		}
		if cancelled {
			return interrupted
		}
		return exitStatus(execution)
	})
	// Status 1 would be taken for the program's own.
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := run(cmd, args); err != nil {
			return report(cmd, err, noVerdict)
		}
		return nil
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return report(cmd, flagError(cmd, err), noVerdict)
	})
	return cmd
}

// runOrCancel submits and waits in two steps, to have an id to cancel.
func (s *session) runOrCancel(ctx context.Context, job *sandqv1.Job) (_ *sandqv1.Execution, cancelled bool, err error) {
	waiting, stop := interruptible(ctx)
	defer stop()
	submitted, err := s.Submit(ctx, job)
	if err != nil {
		return nil, false, err
	}
	execution, err := s.Wait(waiting, submitted.Id)
	if cancelled = err != nil && waiting.Err() != nil; cancelled {
		if _, err = s.Cancel(ctx, submitted.Id); err == nil {
			execution, err = s.Wait(ctx, submitted.Id)
		}
	}
	if err != nil {
		return nil, false, fmt.Errorf("%w\nthe job may still be running: see `sandq get %s`", err, submitted.Id)
	}
	return execution, cancelled, nil
}

func (s *session) passOn(execution *sandqv1.Execution) error {
	if s.json {
		return s.printJSON(execution)
	}
	stdout, stderr := client.Output(execution.Result)
	if _, err := s.stdout.Write(stdout); err != nil {
		return err
	}
	if _, err := s.stderr.Write(stderr); err != nil {
		return err
	}
	if why := reason(execution); why != "" {
		if len(stderr) > 0 && stderr[len(stderr)-1] != '\n' {
			fmt.Fprintln(s.stderr)
		}
		s.note("%s", inert(why, ""))
	}
	return nil
}

var limitFlagNames = map[sandqv1.Limit]string{
	sandqv1.Limit_WALL_TIME: "--wall-seconds",
	sandqv1.Limit_CPU_TIME:  "--cpu-seconds",
	sandqv1.Limit_MEMORY:    "--memory-mb",
	sandqv1.Limit_OUTPUT:    "--output-mb",
	sandqv1.Limit_PROCESSES: "--processes",
	sandqv1.Limit_DISK:      "--disk-mb",
}

// reason says why an execution ended, unless the program ended by itself.
func reason(execution *sandqv1.Execution) string {
	result := execution.Result
	flag, limited := limitFlagNames[result.GetLimitHit()]
	if !limited && (execution.State == sandqv1.State_SUCCEEDED || execution.State == sandqv1.State_FAILED) {
		return ""
	}
	text := execution.State.String()
	if message := strings.TrimSuffix(result.GetMessage(), "."); message != "" {
		text += ": " + message
	}
	if dropped := result.GetStdoutDroppedBytes() + result.GetStderrDroppedBytes(); dropped > 0 {
		text += fmt.Sprintf("; %d bytes are missing from the middle of the output", dropped)
	}
	if limited {
		text += "; " + flag + " raises the limit"
	}
	return text
}

func exitStatus(execution *sandqv1.Execution) error {
	switch code := execution.Result.GetExitCode(); {
	case execution.State == sandqv1.State_SUCCEEDED:
		return nil
	case code > 0:
		return ExitStatus(code)
	}
	return noVerdict
}
