package runner

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

const maxCheckerWords = 1 << 10 // in bytes

// Python exits with 1, as for a wrong answer, when it cannot parse a checker or find what that imports.
// This is anchored, so that no output which a checker quotes can match it.
var neverStarted = regexp.MustCompile(`\A(  File .*\n(    .*\n)*(Syntax|Indentation|Tab)Error|` +
	`Traceback .*\n  File .*\n    (import|from) .*\n(    .*\n)*(ModuleNotFound|Import)Error): `)

// prepareChecker does not let the caller's mistake pass for the program's.
func (r *Runner) prepareChecker(ctx context.Context, attempt *Attempt, checker *fleetv1.Checker) (*program, *fleetv1.Outcome, error) {
	rejected := func(why string) *fleetv1.Outcome {
		return fleetv1.Unrun(sandqv1.State_REJECTED, why)
	}
	p, failed, err := r.prepare(ctx, attempt, source{
		runtime: checker.GetRuntime(), code: checker.GetCode(), compile: &fleetv1.Compile{Limits: checker.GetCompileLimits()}, limits: checker.GetLimits(), repeated: true,
	})
	if failed.GetState() == sandqv1.State_COMPILE_FAILED {
		failed = rejected("the checker does not compile: " + cmp.Or(excerpt(failed.GetCompilation().GetOutput(), 4*maxCheckerWords), failed.GetMessage()))
	}
	return p, failed, err
}

// check has the checker judge a case's output. Its arguments and statuses are those of testlib.
func (g *grader) check(ctx context.Context, c *fleetv1.Case, output []byte) (sandqv1.CaseResult_Verdict, string, error) {
	limits := g.spec.GetGrading().GetChecker().GetLimits()
	job := g.checker.job([]string{"input", "output", "expected"}, limits, sandbox.Bytes(nil))
	job.Files = append(job.Files,
		sandbox.File{Path: "input", Content: sandbox.Bytes(c.GetStdin())},
		sandbox.File{Path: "output", Content: sandbox.Bytes(output)},
		sandbox.File{Path: "expected", Content: sandbox.Bytes(c.GetExpectedStdout())})
	ran, err := g.runner.sandbox.Run(ctx, job)
	if err != nil {
		return 0, "", err
	}
	outcome := g.checker.outcome(ran, limits)
	said := g.excerpt(bytes.TrimSpace(append(ran.Stdout.Data, ran.Stderr.Data...)), maxCheckerWords, ran)
	switch state, status := outcome.GetState(), outcome.GetExitCode(); {
	case state == sandqv1.State_SUCCEEDED:
		return sandqv1.CaseResult_PASSED, said, nil
	case state == sandqv1.State_CANCELLED:
		return sandqv1.CaseResult_SKIPPED, "", nil
	case outcome.GetLimitHit() != sandqv1.Limit_LIMIT_UNSPECIFIED:
		return sandqv1.CaseResult_CHECKER_FAILED, "in the checker, " + outcome.GetMessage(), nil
	case status == 1 && !neverStarted.Match(ran.Stderr.Data) || status == 2:
		return sandqv1.CaseResult_WRONG_ANSWER, said, nil
	default:
		return sandqv1.CaseResult_CHECKER_FAILED, fmt.Sprintf("the checker ended with status %d: %s", status, said), nil
	}
}
