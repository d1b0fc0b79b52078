package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

// noVerdict is the status of `sandq run` when the program has none to pass on. env, timeout and
// docker use it in the same way.
const noVerdict ExitStatus = 125

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] FILE|-c CODE|- [ARG...]",
		Short: "Run a program, as its interpreter would",
		Long: "Run a program in a sandbox. Its output is passed on as it comes, and so are its exit status and,\n" +
			"unless that is a terminal, standard input.\n" +
			"Ctrl-C cancels it. Whatever follows FILE goes to the program.\n" +
			"A compiler's output goes to standard error. With --cases, a table of verdicts takes the output's place.\n" +
			"The status is 1 if it did not compile or did not pass, and 125 if sandq could not run it.",
		Example: "  sandq run -c 'print(6 * 7)'\n" +
			"  sandq run --file data.csv --save out plot.py\n" +
			"  sandq run --cases tests/ --wall-seconds 2 solution.cpp\n" +
			"  sandq run --detach --wall-seconds 3d --cpus 8 --disk-mb 20G simulate.py\n" +
			"  echo hello | sandq run -l bash -c 'tr a-z A-Z'",
	}
	options := newJobOptions(cmd)
	saveDir := saveFlag(cmd)
	detach := cmd.Flags().BoolP("detach", "d", false, "print the execution's id, and leave it running")
	cmd.Flags().SetInterspersed(false)
	return withProgramStatus(connected(cmd, func(ctx context.Context, s *session, args []string) error {
		if *detach && *saveDir != "" {
			return errors.New("--detach does not wait for files: give --save to `sandq wait` instead")
		}
		job, err := options.build(ctx, s, args)
		if err != nil {
			return err
		}
		if *detach {
			return s.detach(ctx, job)
		}
		r := &relay{session: s, caseNames: options.grading.names}
		execution, cancelled, err := r.runOrCancel(ctx, job)
		if err != nil {
			return err
		}
		status := r.conclude(ctx, execution, *saveDir)
		if _, isStatus := errors.AsType[ExitStatus](status); cancelled && (status == nil || isStatus) {
			return interrupted
		}
		return status
	}))
}

func waitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "wait ID", Short: "Wait for an execution's end, and exit with its program's status",
		Long: "Wait for an execution's end, and exit with its program's status, or 125 if there is none.\n" +
			"`sandq logs` prints its output. Ctrl-C leaves the job running.",
	}
	saveDir := saveFlag(cmd)
	return withProgramStatus(connected(cmd, func(ctx context.Context, s *session, args []string) error {
		if err := arguments(1)(cmd, args); err != nil {
			return err
		}
		execution, err := s.Wait(ctx, args[0])
		if err != nil {
			return err
		}
		return (&relay{session: s}).conclude(ctx, execution, *saveDir)
	}))
}

// withProgramStatus keeps a command's own failures from status 1, which would be taken for the program's.
func withProgramStatus(cmd *cobra.Command) *cobra.Command {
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

func (s *session) detach(ctx context.Context, job *sandqv1.Job) error {
	execution, err := s.Submit(ctx, job)
	if err != nil {
		return err
	}
	s.tellScreening(execution)
	if s.json {
		err = s.printJSON(execution)
	} else {
		_, err = fmt.Fprintln(s.stdout, execution.Id)
	}
	if err == nil && execution.State == sandqv1.State_REJECTED {
		s.note("%s", render.VisibleLine(reason(execution, false)))
		return noVerdict
	}
	return err
}
