// Package runner owns the running of one attempt: it turns a Spec into a sandboxed job, and what
// the job did into an Outcome.
package runner

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	"github.com/sandq-dev/sandq/worker/egress"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// Config is the share of the machine that jobs may use.
type Config struct {
	CPUs int
	// DiskDir is where folders on disk lie, and the copies that saves are sent from.
	DiskDir string
	// Runtimes, if set, is the path of the operator's settings.
	Runtimes string
	Cache    runtimes.Cache
	// ImageWait, if set, is how long New waits for images once another runtime works. See Late.
	ImageWait time.Duration
	Logger    *slog.Logger
}

// A Runner runs attempts, any number at once.
type Runner struct {
	sandbox *sandbox.Sandbox
	*menu
	builds   *builds
	preparer *preparer
	diskDir  string
	logger   *slog.Logger
	// attended has the attendant of each job that has run for a while, by its attempt's ID.
	attended sync.Map
	sessions sessions
}

// New sets up the sandbox, and tries each runtime in it. Where a limit cannot be enforced it fails,
// and says how to mend that.
func New(config Config) (*Runner, error) {
	settings, err := runtimes.Load(config.Runtimes)
	if err != nil {
		return nil, err
	}
	box, err := sandbox.New(config.CPUs)
	if err != nil {
		return nil, err
	}
	r := &Runner{
		sandbox: box, menu: &menu{box: box, cache: config.Cache, log: config.Logger}, builds: newBuilds(buildLife, buildRoom),
		preparer: newPreparer(box, config.CPUs, config.Logger), diskDir: config.DiskDir, logger: config.Logger,
	}
	if err := r.offerAll(settings, config.ImageWait); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Probe runs a job that cannot fail, as a tenant's. It takes a few MiB, for a moment. Any verdict
// shows that the sandbox works.
func (r *Runner) Probe(tenant string) (err error) {
	ctx := context.Background()
	if python := language.Python.Name; r.runtime(python) != nil {
		_, err = r.Run(ctx, &Attempt{Tenant: tenant, Spec: &fleetv1.Spec{Language: python, Limits: probeLimits}, Gateway: Offline{}})
	} else {
		first := r.runtime(r.offered[0].GetName())
		_, err = r.sandbox.Run(ctx, first.toolJob(tenant, first.Probe, nil, probeLimits))
	}
	return err
}

// An Attempt is one run of a job.
type Attempt struct {
	// ID is what an Inquiry names it by.
	ID     string
	Tenant string
	Spec   *fleetv1.Spec
	// Resumed tells that an earlier attempt may have saved its checkpoint.
	Resumed bool
	Gateway Gateway
	// Suspend is closed to have a job with a checkpoint terminated and saved.
	Suspend <-chan struct{}
	// Network is needed by a job with hosts.
	Network *egress.Network

	access access
	// session is set if the attempt is one.
	session *session
}

// ErrSuspended tells that an attempt made way, and that its job can go on elsewhere.
var ErrSuspended = errors.New("the job was stopped, to go on from its checkpoint")

// Run runs an attempt. Cancelling ctx stops it, with a CANCELLED outcome. An error means that the
// attempt is lost, and says nothing of the program. The outcome's queue time is this call's part of it.
// A cancellation with a cause of its own also gives up saving the job's folders.
//
// For a session it returns when that ends, and never before a call that is running there.
func (r *Runner) Run(ctx context.Context, attempt *Attempt) (outcome *fleetv1.Outcome, err error) {
	if attempt.Spec.GetHosting() != nil {
		end := r.sessions.open(attempt)
		defer func() { end(outcome) }()
	}
	attendant := r.newAttendant(ctx, attempt)
	outcome, err = attendant.dismiss(attempt.withAccess(attendant.ctx, func() (*fleetv1.Outcome, error) { return r.run(attendant.ctx, attendant) }))
	if errors.Is(err, errFetching) && ctx.Err() != nil {
		return cancelledUnstarted(), nil
	}
	return outcome, err
}

func (r *Runner) run(ctx context.Context, attendant *attendant) (*fleetv1.Outcome, error) {
	attempt := attendant.attempt
	called, spec := time.Now(), attempt.Spec
	out := newOutputs(ctx, attempt)
	switch {
	case spec.GetHosting() != nil:
		return r.host(ctx, attendant)
	case spec.IsCall():
		return r.call(ctx, attendant)
	case spec.GetGrading() != nil:
		return r.grade(ctx, attempt, out)
	}
	src := attempt.source()
	tests, err := newTrial(&inputs{ctx: ctx, blobs: attempt.Gateway}, spec, &src)
	if err != nil {
		return nil, err
	}
	p, failed, err := r.prepare(ctx, attempt, src)
	if p == nil {
		return failed, err
	}
	defer p.close()
	attendant.flush = p.flush
	job := p.job(spec.GetArgs(), spec.GetLimits(), p.inputs.content(spec.GetStdin()))
	job.Kept, job.Attend = attendant.kept(), attendant.attend
	if spec.OnDisk() {
		job.Disk = r.diskDir
	}
	if len(spec.GetOutputs()) > 0 {
		job.Collect = out.collect
	}
	tests.watch(job, p.runtime.Source)
	var figures []byte
	if p.runtime.warm != nil {
		watchFigures(job, &figures)
	}
	result, err := r.sandbox.Run(ctx, job)
	attendant.leave()
	if err != nil {
		return nil, err
	}
	if result.Ending == sandbox.Terminated {
		attendant.relay.finish(ctx)
		return nil, ErrSuspended
	}
	outcome := p.outcome(result, spec.GetLimits())
	outcome.QueueTime = durationpb.New(result.Started.Sub(called) - p.compilation.GetWallTime().AsDuration())
	tests.judge(outcome)
	attendant.admitUnsaved(outcome)
	return outcome, errors.Join(out.attach(outcome, result), out.show(outcome, figures))
}

// newOutputs outlasts ctx, since what a cancelled job wrote is still wanted.
func newOutputs(ctx context.Context, attempt *Attempt) *outputs {
	return &outputs{ctx: context.WithoutCancel(ctx), blobs: attempt.Gateway, spec: attempt.Spec, access: &attempt.access, room: inlineRoom}
}

// Close ends the sandbox. No Run is under way.
func (r *Runner) Close() error {
	r.preparer.close()
	return errors.Join(r.closeRuntimes(), r.sandbox.Close())
}
