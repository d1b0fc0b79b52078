// Package runner owns the running of one attempt: it turns a Spec into a sandboxed job, and what
// the job did into an Outcome.
package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// Config is the share of the machine that jobs may use.
type Config struct {
	CPUs int
	// DiskDir is where folders on disk lie, and the copies that saves are sent from.
	DiskDir string
	Logger  *slog.Logger
}

// A Runtime is a language that this machine can run.
type Runtime struct {
	Name, Version, Digest string
}

// A Runner runs attempts, any number at once.
type Runner struct {
	sandbox  *sandbox.Sandbox
	runtimes map[string]*runtimes.Runtime
	offered  []Runtime
	warm     *runtimes.Warm
	diskDir  string
	logger   *slog.Logger
	// attended has the attendant of each job that has run for a while, by its attempt's ID.
	attended sync.Map
}

// New sets up the sandbox, and runs each installed interpreter in it. Where a limit cannot be
// enforced it fails, and says how to mend that.
func New(config Config) (*Runner, error) {
	installed, err := runtimes.Installed()
	if err != nil {
		return nil, err
	}
	box, err := sandbox.New(config.CPUs)
	if err != nil {
		return nil, err
	}
	r := &Runner{sandbox: box, runtimes: map[string]*runtimes.Runtime{}, diskDir: config.DiskDir, logger: config.Logger}
	for _, runtime := range installed {
		if err := r.offer(&runtime); err != nil {
			return nil, errors.Join(err, box.Close())
		}
	}
	if len(r.offered) == 0 {
		return nil, errors.Join(errors.New("no interpreter works: install python3, nodejs or bash under /usr"), box.Close())
	}
	return r, nil
}

// offer asks an interpreter its version. One that fails is left out; a sandbox that fails is an error.
func (r *Runner) offer(runtime *runtimes.Runtime) error {
	job := (&program{runtime: runtime}).job(nil, nil, probeLimits, sandbox.Content{})
	job.Command.Args = append([]string{runtime.Path}, runtime.VersionArgs...)
	result, err := r.sandbox.Run(context.Background(), job)
	if err != nil {
		return fmt.Errorf("trying %s in the sandbox: %w", runtime.Path, err)
	}
	if result.Status != 0 {
		r.logger.Warn("an interpreter does not work, and is not offered", "path", runtime.Path, "stderr", string(result.Stderr.Data))
		return nil
	}
	r.runtimes[runtime.Name] = runtime
	r.offered = append(r.offered, Runtime{runtime.Name, strings.TrimSpace(string(result.Stdout.Data)), runtime.Digest})
	if runtime.Name == language.Python.Name {
		r.warm = runtimes.NewWarm(r.sandbox, runtime, r.logger)
	}
	return nil
}

var probeLimits = &sandqv1.Limits{WallSeconds: 60, CpuSeconds: 60, MemoryMb: 256, Cpus: 1, Processes: 64, DiskMb: 1, OutputMb: 1}

// Probe runs a job that cannot fail, as a tenant's. It takes a few MiB, for a moment. Any verdict
// shows that the sandbox works.
func (r *Runner) Probe(tenant string) error {
	_, err := r.Run(context.Background(), &Attempt{Tenant: tenant, Spec: &fleetv1.Spec{Language: r.offered[0].Name, Limits: probeLimits}, Gateway: Offline{}})
	return err
}

// Runtimes lists what this machine can run.
func (r *Runner) Runtimes() []Runtime { return r.offered }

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
}

// ErrSuspended tells that an attempt made way, and that its job can go on elsewhere.
var ErrSuspended = errors.New("the job was stopped, to go on from its checkpoint")

// Run runs an attempt. Cancelling ctx stops it, with a CANCELLED outcome. An error means that the
// attempt is lost, and says nothing of the program. The outcome's queue time is this call's part of it.
func (r *Runner) Run(ctx context.Context, attempt *Attempt) (*fleetv1.Outcome, error) {
	outcome, err := r.run(ctx, attempt)
	if errors.Is(err, errFetching) && ctx.Err() != nil {
		return cancelledUnstarted(), nil
	}
	return outcome, err
}

func (r *Runner) run(ctx context.Context, attempt *Attempt) (*fleetv1.Outcome, error) {
	called, spec := time.Now(), attempt.Spec
	// What a cancelled job wrote is still wanted.
	out := &outputs{ctx: context.WithoutCancel(ctx), blobs: attempt.Gateway, spec: spec, room: inlineRoom}
	if spec.GetGrading() != nil {
		return r.grade(ctx, attempt, out)
	}
	src := sourceOf(spec)
	tests, err := newTrial(&inputs{ctx: ctx, blobs: attempt.Gateway}, spec, &src)
	if err != nil {
		return nil, err
	}
	p, failed, err := r.prepare(ctx, attempt, src)
	if p == nil {
		return failed, err
	}
	defer p.close()
	attendant := &attendant{runner: r, attempt: attempt, ctx: ctx, flush: p.flush}
	job := p.job(spec.GetArgs(), nil, spec.GetLimits(), p.inputs.content(spec.GetStdin()))
	job.Kept, job.Attend = attendant.kept(), attendant.attend
	if spec.OnDisk() {
		job.Disk = r.diskDir
	}
	if len(spec.GetOutputs()) > 0 {
		job.Collect = out.collect
	}
	tests.watch(job, p.runtime.Source)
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
	outcome.QueueTime = durationpb.New(result.Started.Sub(called))
	tests.judge(outcome)
	attendant.admitUnsaved(outcome)
	return outcome, out.attach(outcome, result)
}

// Close ends the sandbox. No Run is under way.
func (r *Runner) Close() error { return r.sandbox.Close() }
