package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

const workerFailed = "its worker failed"

var errLifeSpent = errors.New("the session reached its wall_seconds")

// A session is an interpreter that calls take turns at.
type session struct {
	// arrived is closed once attempt is set, and ended once why is.
	arrived, ended chan struct{}
	attempt        *Attempt
	why            string
	// The interpreter goes to a call through turns, and the call signals returned when it is done.
	turns    chan turn
	returned chan struct{}
	touched  chan struct{}
}

// A turn is a call's hold on its session.
type turn struct {
	*sandbox.Resident
	// life ends when the session has to.
	life    context.Context
	profile runtimes.Profile
}

// host runs a session's interpreter until the session ends.
func (r *Runner) host(ctx context.Context, attendant *attendant) (*fleetv1.Outcome, error) {
	attempt := attendant.attempt
	called, spec, s := time.Now(), attempt.Spec, attempt.session
	p, err := r.interpreter(ctx, attempt)
	if err != nil {
		return nil, err
	}
	var outcome *fleetv1.Outcome
	job := p.job(nil, spec.GetLimits(), sandbox.Content{})
	job.Kept, job.Host = attendant.kept(), func(resident *sandbox.Resident) { outcome = s.serve(ctx, resident, p.profile) }
	if spec.OnDisk() {
		job.Disk = r.diskDir
	}
	result, err := r.sandbox.Run(ctx, job)
	if err != nil {
		return nil, err
	}
	if outcome == nil {
		outcome = death(sandbox.Died, result, spec.GetLimits())
		outcome.Message += " as it started (the session's own execution has any output)"
		if ctx.Err() != nil {
			outcome = closed()
		}
	}
	outcome.WallTime, outcome.CpuTime, outcome.PeakMemoryBytes = durationpb.New(result.Wall), durationpb.New(result.CPU), result.PeakMemoryBytes
	outcome.QueueTime, outcome.WarmProfile = durationpb.New(result.Started.Sub(called)), string(p.profile)
	attendant.admitUnsaved(outcome)
	// It has output only if it failed to start.
	return outcome, newOutputs(ctx, attempt).attach(outcome, result)
}

func (r *Runner) interpreter(ctx context.Context, attempt *Attempt) (*program, error) {
	src := attempt.source()
	rt := r.runtime(src.runtime)
	if rt == nil || rt.warm == nil {
		return nil, fmt.Errorf("this worker has no Python called %s", src.runtime)
	}
	p := &program{source: src, tenant: attempt.Tenant, runtime: rt, inputs: &inputs{ctx: ctx, blobs: attempt.Gateway}}
	p.files, p.source.options = p.inputs.beside(src.files), runtimes.SessionOptions
	traits := src.traits()
	if !src.cold && len(rt.Compile) == 0 {
		p.profile, p.forker = rt.warm.ChooseForSession(traits, len(attempt.Spec.GetHosts()) > 0)
	}
	// Line by line, what it prints keeps its place among what its children do, and outlasts a crash.
	_, flushing := traits.Flushing(true)
	p.source.env = slices.Concat(src.env, flushing)
	return p, nil
}

// serve lends the interpreter to one call after another, and tells why that stopped.
func (s *session) serve(ctx context.Context, resident *sandbox.Resident, profile runtimes.Profile) *fleetv1.Outcome {
	spec := s.attempt.Spec
	life, cancel := context.WithTimeoutCause(ctx, seconds(spec.GetLimits().GetWallSeconds()), errLifeSpent)
	defer cancel()
	t, idle := turn{resident, life, profile}, spec.GetHosting().GetIdle().AsDuration()
	for timer := time.NewTimer(idle); ; timer.Reset(idle) {
		if outcome := t.ending(spec.GetLimits()); outcome != nil {
			return outcome
		}
		select {
		case s.turns <- t:
			<-s.returned
		case <-s.touched:
		case <-life.Done():
		case <-timer.C:
			return &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Message: fmt.Sprintf("it had no call for %v seconds (idle_seconds)", idle.Seconds())}
		}
	}
}

// ending is the session's outcome if it cannot go on, and otherwise nil.
func (t turn) ending(limits *sandqv1.Limits) *fleetv1.Outcome {
	timedOut := func(limit sandqv1.Limit, format string, value float64) *fleetv1.Outcome {
		return &fleetv1.Outcome{State: sandqv1.State_TIMED_OUT, LimitHit: limit, Message: fmt.Sprintf(format, value)}
	}
	switch fate, last := t.Fate(); {
	case errors.Is(context.Cause(t.life), errLifeSpent):
		return timedOut(sandqv1.Limit_WALL_TIME, "it reached the end of its life (its limits.wall_seconds is %v)", limits.GetWallSeconds())
	case t.life.Err() != nil:
		return closed()
	case t.Used() >= seconds(limits.GetCpuSeconds()):
		return timedOut(sandqv1.Limit_CPU_TIME, "its calls used all its processor time (its limits.cpu_seconds is %v)", limits.GetCpuSeconds())
	case fate != sandbox.Alive:
		return death(fate, last, limits)
	}
	return nil
}

func closed() *fleetv1.Outcome {
	return &fleetv1.Outcome{State: sandqv1.State_CANCELLED, Message: "it was closed"}
}

// death is the outcome of a session that has lost its interpreter, in a call that ended as last did.
func death(fate sandbox.Fate, last *sandbox.Result, limits *sandqv1.Limits) *fleetv1.Outcome {
	outcome := judge(last, limits, "its interpreter", "its limits")
	if fate == sandbox.Died && last.Ending == sandbox.MemoryExceeded {
		return outcome
	}
	outcome.State, outcome.LimitHit = sandqv1.State_FAILED, sandqv1.Limit_LIMIT_UNSPECIFIED
	switch {
	case fate == sandbox.Unyielding:
		outcome.Message = "its interpreter did not stop when it was interrupted, and was killed"
	case fate == sandbox.Garbled:
		outcome.Message = "its interpreter misused its channel to the worker, and was killed"
	case fate == sandbox.Broken:
		outcome.Message = workerFailed
	case outcome.GetSignal() != 0:
		outcome.Message = fmt.Sprintf("its interpreter was killed by signal %d (%v)", outcome.GetSignal(), last.Status.Signal())
	default:
		outcome.Message = fmt.Sprintf("its interpreter exited with status %d", outcome.GetExitCode())
	}
	return outcome
}
