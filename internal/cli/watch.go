package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sandq-dev/sandq/client"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/render"
)

// A job's output is followed once it has taken this long. Its worker sends none any sooner.
const quickSeconds = 0.2

// runOrCancel submits and waits in two steps, to have an id to cancel.
func (r *relay) runOrCancel(ctx context.Context, job *sandqv1.Job) (_ *sandqv1.Execution, cancelled bool, err error) {
	interruption, stop := interruptible(ctx)
	defer stop()
	submitted, err := r.Submit(ctx, job)
	if err != nil {
		return nil, false, err
	}
	r.tellScreening(submitted)
	waiting, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	disarm := context.AfterFunc(interruption, func() {
		if _, err := r.Cancel(waiting, submitted.Id); err != nil {
			giveUp(err)
		}
	})
	execution, err := r.watch(waiting, submitted.Id)
	if cancelled = !disarm(); err != nil {
		return nil, false, fmt.Errorf("%w\nthe job may still be running: see `sandq get %s`", cmp.Or(context.Cause(waiting), err), submitted.Id)
	}
	return execution, cancelled, nil
}

// watch passes a job's output on until it ends. Most end at once, and then their result is all it takes.
func (r *relay) watch(ctx context.Context, id string) (*sandqv1.Execution, error) {
	if r.json {
		return r.Wait(ctx, id)
	}
	execution, err := r.API().WaitExecution(ctx, &sandqv1.WaitExecutionRequest{Id: id, TimeoutSeconds: quickSeconds})
	if err != nil {
		return nil, err
	}
	if execution.Result != nil {
		stdout, stderr := client.Output(execution.Result)
		return execution, errors.Join(r.passCompiler(execution), r.pass(sandqv1.Stream_STDOUT, stdout), r.pass(sandqv1.Stream_STDERR, stderr))
	}
	if err := r.passAll(r.Follow(ctx, id)); err != nil {
		return nil, err
	}
	return r.Wait(ctx, id)
}

// passCompiler comes after the output of a job that was followed, since only a result has it.
func (r *relay) passCompiler(execution *sandqv1.Execution) error {
	if r.compilerTold {
		return nil
	}
	r.compilerTold = true
	return r.pass(sandqv1.Stream_STDERR, []byte(execution.Result.GetCompile().GetOutput()))
}

// conclude reports on an execution that has ended, and returns its status.
func (r *relay) conclude(ctx context.Context, execution *sandqv1.Execution, saveDir string) (err error) {
	if r.json {
		err = r.printJSON(execution)
	} else {
		err = errors.Join(r.passCompiler(execution), r.passShown(execution.Result), printVerdicts(r.stdout, execution.Result.GetCases(), r.caseNames))
		if why := reason(execution, r.attempt == 0); why != "" {
			r.remark("%s", render.VisibleLine(why))
		}
	}
	if err := errors.Join(err, r.deliverFiles(ctx, execution, saveDir), r.deliverFigures(ctx, execution, saveDir)); err != nil {
		return err
	}
	return exitStatus(execution)
}

var limitFlagNames = map[sandqv1.Limit]string{
	sandqv1.Limit_WALL_TIME: "--wall-seconds",
	sandqv1.Limit_CPU_TIME:  "--cpu-seconds",
	sandqv1.Limit_MEMORY:    "--memory-mb",
	sandqv1.Limit_OUTPUT:    "--output-mb",
	sandqv1.Limit_PROCESSES: "--processes",
	sandqv1.Limit_DISK:      "--disk-mb",
}

var compileFlagNames = map[sandqv1.Limit]string{
	sandqv1.Limit_WALL_TIME: "--compile-wall-seconds",
	sandqv1.Limit_CPU_TIME:  "--compile-wall-seconds",
	sandqv1.Limit_MEMORY:    "--compile-memory-mb",
}

// reason says why an execution ended, unless the program ended by itself.
// Followed output has had its gaps told already.
func reason(execution *sandqv1.Execution, withGaps bool) string {
	result := execution.Result
	flag, limited := limitFlagNames[result.GetLimitHit()]
	if execution.State == sandqv1.State_COMPILE_FAILED {
		flag, limited = compileFlagNames[result.GetLimitHit()]
	}
	byItself := execution.State == sandqv1.State_FAILED && result.GetExitCode() != 0 && len(result.GetCases()) == 0
	if !limited && !result.GetSessionEnded() && (execution.State == sandqv1.State_SUCCEEDED || byItself) {
		return ""
	}
	text := execution.State.String()
	if message := strings.TrimSuffix(result.GetMessage(), "."); message != "" {
		text += ": " + message
	}
	if dropped := result.GetStdoutDroppedBytes() + result.GetStderrDroppedBytes(); dropped > 0 && withGaps {
		text += fmt.Sprintf("; %d bytes are missing from the middle of the output", dropped)
	}
	if limited && execution.SessionId != "" && !strings.HasSuffix(flag, "-seconds") && result.GetLimitHit() != sandqv1.Limit_OUTPUT {
		flag = "`sandq sessions open " + flag + "`"
	}
	if limited {
		text += "; " + flag + " raises the limit"
	}
	if len(execution.Checkpoints) > 0 {
		text += "; --checkpoint-from " + execution.Id + " goes on from its checkpoint"
	}
	return text
}

func exitStatus(execution *sandqv1.Execution) error {
	switch code := execution.Result.GetExitCode(); {
	case execution.State == sandqv1.State_SUCCEEDED:
		return nil
	case execution.State == sandqv1.State_COMPILE_FAILED,
		execution.State == sandqv1.State_FAILED && (code == 0 || len(execution.Result.GetCases()) > 0):
		return ExitStatus(1)
	case code > 0:
		return ExitStatus(code)
	}
	return noVerdict
}
