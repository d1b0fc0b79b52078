package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/durationpb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// call waits for its turn in a session, and takes it.
func (r *Runner) call(ctx context.Context, attendant *attendant) (*fleetv1.Outcome, error) {
	called := time.Now()
	s := r.sessions.find(string(attendant.attempt.Spec.GetSessionId()))
	if s == nil {
		return withoutSession("its worker no longer has it"), nil
	}
	if s.attempt.Tenant != attendant.attempt.Tenant {
		return nil, errors.New("the call and its session are of different tenants")
	}
	select {
	case <-ctx.Done():
		return cancelledUnstarted(), nil
	case <-s.ended:
		return withoutSession(s.why), nil
	case t := <-s.turns:
		defer func() { s.returned <- struct{}{} }()
		if ctx.Err() != nil {
			return cancelledUnstarted(), nil
		}
		return s.take(ctx, t, attendant, called)
	}
}

func (s *session) take(ctx context.Context, t turn, attendant *attendant, called time.Time) (*fleetv1.Outcome, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.life, cancel)()
	attendant.attempt.access = s.attempt.access
	spec, sessionLimits := attendant.attempt.Spec, s.attempt.Spec.GetLimits()
	limits, in, out := spec.GetLimits(), &inputs{ctx: ctx, blobs: attendant.attempt.Gateway}, newOutputs(ctx, attendant.attempt)
	if len(spec.GetOutputs()) == 0 {
		// This chooses what the call changed, but for Python's caches.
		out.spec = &fleetv1.Spec{Outputs: []string{"**"}, OutputSchema: spec.GetOutputSchema()}
	}
	var answer []byte
	result, err := t.Call(ctx, &sandbox.Call{
		Kind: spec.GetLanguage(), Code: in.content(spec.GetCode()), Stdin: in.content(spec.GetStdin()), Files: in.beside(spec.GetFiles()),
		Wall: seconds(limits.GetWallSeconds()), CPU: min(seconds(limits.GetCpuSeconds()), seconds(sessionLimits.GetCpuSeconds())-t.Used()),
		OutputBytes: mebibytes(limits.GetOutputMb()), AnswerBytes: maxRecordBytes,
		AllFiles: len(spec.GetOutputs()) > 0, Attend: attendant.attend,
		Collect: func(folder *sandbox.Folder, records []byte) error {
			answer = records
			return out.collect(folder)
		},
	})
	attendant.leave()
	var outcome *fleetv1.Outcome
	obstacle, obstructed := errors.AsType[*sandbox.Obstacle](err)
	switch {
	case obstructed:
		outcome = refusal(obstacle, sessionLimits)
	case errors.Is(err, errFetching) && ctx.Err() != nil:
		outcome = cancelledUnstarted()
	case err != nil:
		return nil, err
	default:
		outcome = judge(result, limits, "the call", "limits")
		outcome.QueueTime, outcome.WarmProfile = durationpb.New(result.Started.Sub(called)), string(t.profile)
		if err := errors.Join(out.attach(outcome, result), out.show(outcome, answer)); err != nil {
			return nil, err
		}
	}
	s.attempt.access.explain(outcome)
	if end := t.ending(sessionLimits); end != nil {
		mourn(outcome, end)
	} else if result != nil && result.Ending != sandbox.Exited {
		addMessage(outcome, "the session goes on, with its variables and files")
	}
	return outcome, nil
}

// mourn tells a call that its session ended under it.
func mourn(outcome, end *fleetv1.Outcome) {
	switch state := outcome.GetState(); {
	// The limit that stopped it was the session's.
	case state == sandqv1.State_CANCELLED && end.GetState() == sandqv1.State_TIMED_OUT,
		end.GetLimitHit() != sandqv1.Limit_LIMIT_UNSPECIFIED && end.GetLimitHit() == outcome.GetLimitHit():
		outcome.State, outcome.LimitHit, outcome.Message = end.GetState(), end.GetLimitHit(), ""
	case end.GetState() == sandqv1.State_FAILED && state == sandqv1.State_SUCCEEDED: // It left by os._exit(0).
		outcome.State = sandqv1.State_FAILED
	}
	outcome.SessionEnded = true
	addMessage(outcome, "the session ended: "+end.GetMessage()+"; its variables and files are gone")
}

func withoutSession(why string) *fleetv1.Outcome {
	outcome := fleetv1.Unrun(sandqv1.State_REJECTED, "this call did not run")
	mourn(outcome, &fleetv1.Outcome{Message: why})
	return outcome
}

// refusal leaves the file's name out, since a message holds none of a job's words.
func refusal(obstacle *sandbox.Obstacle, limits *sandqv1.Limits) *fleetv1.Outcome {
	outcome := fleetv1.Unrun(sandqv1.State_REJECTED, "")
	why := "a folder, link or file in the session is in its way, or may not be written; remove that"
	if obstacle.Cause == unix.ENOSPC {
		outcome.LimitHit = sandqv1.Limit_DISK
		why = fmt.Sprintf("the session's folders are full (its limits.disk_mb is %d)", limits.GetDiskMb())
	}
	outcome.Message = fmt.Sprintf("the call did not run, because files[%d] could not be written: %s", obstacle.File, why)
	return outcome
}
