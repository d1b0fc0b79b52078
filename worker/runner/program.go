package runner

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
	"github.com/sandq-dev/sandq/worker/sandbox/cgroup"
)

// A source is what a program is made from.
type source struct {
	runtime string
	code    *fleetv1.Content
	// files lie beside the code, for the compiler and for the program.
	files   []*fleetv1.File
	compile *fleetv1.Compile
	// options go between the interpreter and the code's name. With any, Python starts cold.
	options []string
	// env holds NAME=value. It and the limits decide whether the program can start warm.
	env    []string
	limits *sandqv1.Limits
	// long is Spec.Long.
	cold, long bool
	// repeated has stored input fetched only once, for a program that is run many times.
	repeated bool
}

func sourceOf(spec *fleetv1.Spec) source {
	return source{
		runtime: spec.RuntimeName(), code: spec.GetCode(), files: spec.GetFiles(), compile: spec.GetCompile(),
		env: spec.GetEnv(), limits: spec.GetLimits(), cold: spec.GetColdStart(), long: spec.Long(),
	}
}

// A program is ready to be run, any number of times, until it is closed.
type program struct {
	source  source
	tenant  string
	runtime *runtimes.Runtime
	inputs  *inputs
	files   []sandbox.File
	// compilation is nil unless the runtime compiles.
	compilation *fleetv1.Compilation

	profile runtimes.Profile
	forker  *sandbox.Forker
	// flush is the signal that has it hand over its buffered output, if there is one.
	flush unix.Signal
}

// prepare gives either a program, or the outcome of a job that cannot have one: it did not compile,
// or was cancelled meanwhile.
func (r *Runner) prepare(ctx context.Context, attempt *Attempt, src source) (*program, *fleetv1.Outcome, error) {
	runtime, found := r.runtimes[src.runtime]
	if !found {
		return nil, nil, fmt.Errorf("this worker has no %s", src.runtime)
	}
	p := &program{source: src, tenant: attempt.Tenant, runtime: runtime, inputs: &inputs{ctx: ctx, blobs: attempt.Gateway}}
	if src.repeated {
		p.inputs.holdIn = r.diskDir
	}
	p.files = p.inputs.files(runtime.Source, src)
	if runtime.Name == language.Python.Name {
		traits, err := p.inputs.traits(src)
		if err != nil {
			p.close()
			return nil, nil, err
		}
		if !src.cold && len(src.options) == 0 {
			p.profile, p.forker = r.warm.Choose(traits)
		}
		var flushing []string
		p.flush, flushing = traits.Flushing(src.long)
		p.source.env = slices.Concat(src.env, flushing)
	}
	return p, nil, nil
}

// job describes one run. env is added to the source's. The caller may append to the job's Files.
func (p *program) job(args, env []string, limits *sandqv1.Limits, stdin sandbox.Content) *sandbox.Job {
	cpus, memoryMB := int(limits.GetCpus()), int(limits.GetMemoryMb())
	job := &sandbox.Job{
		Tenant: p.tenant, Root: runtimes.Root(cpus), Stdin: stdin, Files: slices.Clip(p.files),
		Limits: sandboxLimits(limits), LastCalls: p.runtime.LastCalls,
	}
	job.Limits.EndlessOutput = p.source.long
	env = slices.Concat(p.source.env, env)
	if p.forker != nil && memoryMB >= runtimes.MinWarmMemoryMB {
		job.Forker, job.Command = p.forker, runtimes.WarmCommand(args, env, cpus)
	} else {
		job.Command = p.runtime.Command(p.source.options, args, env, cpus, memoryMB)
	}
	return job
}

// outcome tells how one of its runs ended, without the output.
func (p *program) outcome(result *sandbox.Result, limits *sandqv1.Limits) *fleetv1.Outcome {
	if said := p.runtime.OutOfMemory; said != "" && result.Status.Signal() == unix.SIGABRT && bytes.Contains(result.Stderr.Data, []byte(said)) {
		result.Ending = sandbox.MemoryExceeded
	}
	outcome := verdict(result, limits)
	outcome.WarmProfile, outcome.Compilation = string(p.profile), p.compilation
	return outcome
}

func (p *program) close() { p.inputs.close() }

func sandboxLimits(limits *sandqv1.Limits) sandbox.Limits {
	return sandbox.Limits{
		Limits:      cgroup.Limits{MemoryBytes: mebibytes(limits.GetMemoryMb()), Processes: int(limits.GetProcesses()), CPUs: int(limits.GetCpus())},
		Wall:        seconds(limits.GetWallSeconds()),
		CPU:         seconds(limits.GetCpuSeconds()),
		DiskBytes:   mebibytes(limits.GetDiskMb()),
		OutputBytes: mebibytes(limits.GetOutputMb()),
	}
}

func mebibytes(n int32) int64 { return int64(n) << 20 }

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }
