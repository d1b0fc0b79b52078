package runner

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/grading"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// maxShown is the most that a case's result has of each stream.
const maxShown = 64 << 10

var caseVerdicts = map[sandqv1.State]sandqv1.CaseResult_Verdict{
	sandqv1.State_SUCCEEDED:       sandqv1.CaseResult_PASSED,
	sandqv1.State_FAILED:          sandqv1.CaseResult_CRASHED,
	sandqv1.State_TIMED_OUT:       sandqv1.CaseResult_TIMED_OUT,
	sandqv1.State_MEMORY_EXCEEDED: sandqv1.CaseResult_MEMORY_EXCEEDED,
	sandqv1.State_OUTPUT_EXCEEDED: sandqv1.CaseResult_OUTPUT_EXCEEDED,
	sandqv1.State_CANCELLED:       sandqv1.CaseResult_SKIPPED,
}

// A grader runs a program's cases, each as a job of its own. What is expected of one never leaves
// the worker, but for a checker's job.
type grader struct {
	*access
	runner  *Runner
	spec    *fleetv1.Spec
	program *program
	checker *program
	// shown is how much of each stream a case's result has.
	shown int
}

func (r *Runner) grade(ctx context.Context, attempt *Attempt, out *outputs) (*fleetv1.Outcome, error) {
	spec := attempt.Spec
	encoded, err := (&inputs{ctx: ctx, blobs: attempt.Gateway}).load(spec.GetGrading().GetCases())
	cases := &fleetv1.Cases{}
	if err == nil {
		err = proto.Unmarshal(encoded, cases)
	}
	if err != nil {
		return nil, err
	}
	g := &grader{access: &attempt.access, runner: r, spec: spec, shown: min(maxShown, int(mebibytes(spec.GetLimits().GetOutputMb()))/max(1, 2*len(cases.GetCases())))}

	src := attempt.source()
	src.repeated, src.long = true, false
	var failed *fleetv1.Outcome
	if g.program, failed, err = r.prepare(ctx, attempt, src); g.program == nil {
		return failed, err
	}
	defer g.program.close()
	if checker := spec.GetGrading().GetChecker(); checker != nil {
		if g.checker, failed, err = r.prepareChecker(ctx, attempt, checker); g.checker == nil {
			return failed, err
		}
		defer g.checker.close()
	}

	results, err := g.runAll(ctx, cases.GetCases())
	if err != nil {
		return nil, err
	}
	outcome := sumUp(results)
	skipped := func(result *sandqv1.CaseResult) bool { return result.GetVerdict() == sandqv1.CaseResult_SKIPPED }
	if ctx.Err() != nil && slices.ContainsFunc(results, skipped) {
		outcome.State, outcome.Message = sandqv1.State_CANCELLED, "the job was cancelled before its last case ended"
	}
	outcome.WarmProfile, outcome.Compilation = string(g.program.profile), g.program.compilation
	if encoded, err = proto.Marshal(&fleetv1.CaseResults{Results: results}); err != nil {
		return nil, err
	}
	outcome.Cases, err = out.keep(int64(len(encoded)), bytes.NewReader(encoded))
	return outcome, err
}

func (g *grader) runAll(ctx context.Context, cases []*fleetv1.Case) ([]*sandqv1.CaseResult, error) {
	results := make([]*sandqv1.CaseResult, len(cases))
	stopped := false
	for i, c := range cases {
		if stopped || ctx.Err() != nil {
			results[i] = &sandqv1.CaseResult{Verdict: sandqv1.CaseResult_SKIPPED, ExitCode: -1}
			continue
		}
		result, err := g.runOne(ctx, c)
		if err != nil && i > 0 {
			// Not wrapped: whatever did not start now, the job has.
			return nil, fmt.Errorf("case %d: %s", i, err.Error())
		} else if err != nil {
			return nil, err
		}
		verdict := result.GetVerdict()
		results[i] = result
		stopped = verdict == sandqv1.CaseResult_CHECKER_FAILED || verdict != sandqv1.CaseResult_PASSED && g.spec.GetGrading().GetStopAtFirstFailure()
	}
	return results, nil
}

func (g *grader) runOne(ctx context.Context, c *fleetv1.Case) (*sandqv1.CaseResult, error) {
	limits := proto.CloneOf(g.spec.GetLimits())
	proto.Merge(limits, c.GetLimits())
	job := g.program.job(slices.Concat(g.spec.GetArgs(), c.GetArgs()), limits, sandbox.Bytes(c.GetStdin()))
	job.Mask = nil // What was really printed is judged, and masked where it is shown.
	if g.spec.OnDisk() {
		job.Disk = g.runner.diskDir
	}
	ran, err := g.runner.sandbox.Run(ctx, job)
	if err != nil {
		return nil, err
	}
	outcome := g.program.outcome(ran, limits)
	result := &sandqv1.CaseResult{
		Verdict: caseVerdicts[outcome.GetState()], Message: outcome.GetMessage(), ExitCode: outcome.GetExitCode(), Signal: outcome.GetSignal(),
		Stdout: g.excerpt(ran.Stdout.Data, g.shown, ran), Stderr: g.excerpt(ran.Stderr.Data, g.shown, ran),
		OutputTruncated: max(len(ran.Stdout.Data), len(ran.Stderr.Data)) > g.shown || ran.Ending == sandbox.OutputExceeded,
		WallSeconds:     ran.Wall.Seconds(), CpuSeconds: ran.CPU.Seconds(), PeakMemoryBytes: ran.PeakMemoryBytes,
	}
	switch how := g.spec.GetGrading(); {
	case result.GetVerdict() != sandqv1.CaseResult_PASSED:
	case g.checker != nil:
		result.Verdict, result.Message, err = g.check(ctx, c, ran.Stdout.Data)
		if err != nil {
			return nil, fmt.Errorf("the checker: %s", err.Error()) // Likewise.
		}
	default:
		if result.Message = grading.Compare(ran.Stdout.Data, c.GetExpectedStdout(), how.GetComparison(), how.GetTolerance()); result.GetMessage() != "" {
			result.Verdict = sandqv1.CaseResult_WRONG_ANSWER
		}
	}
	return result, nil
}

func excerpt(data []byte, limit int) string {
	return strings.ToValidUTF8(string(data[:min(limit, len(data))]), "\uFFFD")
}

// sumUp gives the job's outcome, in which the first case that did not pass speaks for the rest.
func sumUp(results []*sandqv1.CaseResult) *fleetv1.Outcome {
	outcome := &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED}
	var wall, cpu time.Duration
	passed, first := 0, -1
	for i, result := range results {
		wall, cpu = wall+seconds(result.GetWallSeconds()), cpu+seconds(result.GetCpuSeconds())
		outcome.PeakMemoryBytes = max(outcome.GetPeakMemoryBytes(), result.GetPeakMemoryBytes())
		switch verdict := result.GetVerdict(); {
		case verdict == sandqv1.CaseResult_PASSED:
			passed++
		case first < 0 || verdict == sandqv1.CaseResult_CHECKER_FAILED:
			first = i
		}
	}
	outcome.WallTime, outcome.CpuTime = durationpb.New(wall), durationpb.New(cpu)
	if first < 0 {
		return outcome
	}
	result := results[first]
	outcome.State, outcome.ExitCode, outcome.Signal = sandqv1.State_FAILED, result.GetExitCode(), result.GetSignal()
	outcome.Message = fmt.Sprintf("%d of %d cases passed; cases[%d] is %v", passed, len(results), first, result.GetVerdict())
	if result.GetMessage() != "" {
		outcome.Message += ": " + result.GetMessage()
	}
	if result.GetVerdict() == sandqv1.CaseResult_CHECKER_FAILED {
		outcome.State = sandqv1.State_REJECTED
	}
	return outcome
}
