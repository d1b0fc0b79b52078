// Package runner owns the running of one attempt: it turns a Spec into a sandboxed job, and what
// the job did into an Outcome.
package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// Config is the share of the machine that jobs may use.
type Config struct {
	CPUs, MemoryMB int
	Logger         *slog.Logger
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

	// Input files lie in memory beside what their job may use. memory counts both, in MiB.
	memory   *semaphore.Weighted
	memoryMB int64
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
	memoryMB := int64(config.MemoryMB)
	r := &Runner{sandbox: box, runtimes: map[string]*runtimes.Runtime{}, memory: semaphore.NewWeighted(memoryMB), memoryMB: memoryMB}
	for _, runtime := range installed {
		if err := r.offer(&runtime, config.Logger); err != nil {
			return nil, errors.Join(err, box.Close())
		}
	}
	if len(r.offered) == 0 {
		return nil, errors.Join(errors.New("no interpreter works: install python3, nodejs or bash under /usr"), box.Close())
	}
	return r, nil
}

// offer asks an interpreter its version. One that fails is left out; a sandbox that fails is an error.
func (r *Runner) offer(runtime *runtimes.Runtime, logger *slog.Logger) error {
	job := newJob("", runtime, &fleetv1.Spec{Limits: probeLimits}, nil)
	job.Command.Args = append([]string{runtime.Path}, runtime.VersionArgs...)
	result, err := r.sandbox.Run(context.Background(), job)
	if err != nil {
		return fmt.Errorf("trying %s in the sandbox: %w", runtime.Path, err)
	}
	if result.Status != 0 {
		logger.Warn("an interpreter does not work, and is not offered", "path", runtime.Path, "stderr", string(result.Stderr.Data))
		return nil
	}
	r.runtimes[runtime.Name] = runtime
	r.offered = append(r.offered, Runtime{runtime.Name, strings.TrimSpace(string(result.Stdout.Data)), runtime.Digest})
	if runtime.Name == language.Python.Name {
		r.warm = runtimes.NewWarm(r.sandbox, runtime, logger)
	}
	return nil
}

var probeLimits = &sandqv1.Limits{WallSeconds: 60, CpuSeconds: 60, MemoryMb: 256, Cpus: 1, Processes: 64, DiskMb: 1, OutputMb: 1}

// Runtimes lists what this machine can run.
func (r *Runner) Runtimes() []Runtime { return r.offered }

// Run runs an attempt. Cancelling ctx stops it, with a CANCELLED outcome. An error means that the
// attempt is lost, and says nothing of the program. The outcome's queue time is this call's part of it.
func (r *Runner) Run(ctx context.Context, tenant string, spec *fleetv1.Spec, blobs Blobs) (*fleetv1.Outcome, error) {
	called := time.Now()
	runtime, found := r.runtimes[spec.GetLanguage()]
	if !found {
		return nil, fmt.Errorf("this worker has no %s", spec.GetLanguage())
	}
	needMB := int64(spec.NeedMemoryMB())
	if needMB > r.memoryMB {
		return notRun(sandqv1.State_REJECTED, fmt.Sprintf(
			"the job's input and its memory_mb come to %d MiB, and the worker has %d: lower one of them", needMB, r.memoryMB)), nil
	}
	if r.memory.Acquire(ctx, needMB) != nil {
		return cancelledUnstarted(), nil
	}
	defer r.memory.Release(needMB)

	outcome, err := r.run(ctx, called, tenant, runtime, spec, blobs)
	if errors.Is(err, errFetching) && ctx.Err() != nil {
		return cancelledUnstarted(), nil
	}
	return outcome, err
}

func (r *Runner) run(ctx context.Context, called time.Time, tenant string, runtime *runtimes.Runtime, spec *fleetv1.Spec, blobs Blobs) (*fleetv1.Outcome, error) {
	in := &inputs{ctx: ctx, blobs: blobs}
	// What a cancelled job wrote is still wanted.
	out := &outputs{ctx: context.WithoutCancel(ctx), blobs: blobs, spec: spec, room: inlineRoom}

	var profile runtimes.Profile
	var forker *sandbox.Forker
	if runtime.Name == language.Python.Name && !spec.GetColdStart() {
		traits, err := in.traits(spec)
		if err != nil {
			return nil, err
		}
		profile, forker = r.warm.Choose(traits)
	}
	job := newJob(tenant, runtime, spec, forker)
	job.Stdin, job.Files = in.content(spec.GetStdin()), in.files(runtime.Source, spec)
	if len(spec.GetOutputs()) > 0 {
		job.Collect = out.collect
	}
	result, err := r.sandbox.Run(ctx, job)
	if err != nil {
		return nil, err
	}
	if said := runtime.OutOfMemory; said != "" && result.Status.Signal() == unix.SIGABRT && bytes.Contains(result.Stderr.Data, []byte(said)) {
		result.Ending = sandbox.MemoryExceeded
	}
	outcome := verdict(result, spec.GetLimits())
	outcome.WarmProfile, outcome.QueueTime = string(profile), durationpb.New(result.Started.Sub(called))
	return outcome, out.attach(outcome, result)
}

// Close ends the sandbox. No Run is under way.
func (r *Runner) Close() error { return r.sandbox.Close() }
