package runner

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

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
	access   access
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
	runtime *runtime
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
	rt := r.runtime(src.runtime)
	if rt == nil {
		return nil, nil, fmt.Errorf("this worker has no %s", src.runtime)
	}
	p := &program{source: src, tenant: attempt.Tenant, runtime: rt, inputs: &inputs{ctx: ctx, blobs: attempt.Gateway}}
	compiles := len(rt.Compile) > 0
	if src.repeated || compiles {
		p.inputs.holdIn = r.diskDir
	}
	p.files = p.inputs.files(rt.Source, src)
	var failed *fleetv1.Outcome
	var err error
	if compiles {
		failed, err = r.compile(ctx, attempt, p)
	}
	if failed == nil && err == nil && rt.warm != nil {
		err = p.chooseStart(src.cold || len(src.options) > 0 || compiles)
	}
	if failed != nil || err != nil {
		p.close()
		return nil, failed, err
	}
	return p, nil, nil
}

// chooseStart settles how a Python program starts, and how it hands over its output.
func (p *program) chooseStart(cold bool) error {
	traits, err := p.inputs.traits(p.source)
	if err != nil {
		return err
	}
	if !cold {
		p.profile, p.forker = p.runtime.warm.Choose(traits)
	}
	var flushing []string
	p.flush, flushing = traits.Flushing(p.source.long)
	p.source.env = slices.Concat(p.source.env, flushing)
	return nil
}

// job describes one run. The caller may append to the job's Files.
func (p *program) job(args []string, limits *sandqv1.Limits, stdin sandbox.Content) *sandbox.Job {
	size := sizeFor(limits)
	job := &sandbox.Job{
		Tenant: p.tenant, Root: p.runtime.RootFor(size.CPUs), Stdin: stdin, Files: slices.Clip(p.files),
		Limits: sandboxLimits(limits), LastCalls: p.runtime.LastCalls,
	}
	job.Limits.EndlessOutput = p.source.long
	p.source.access.grant(job)
	if p.forker != nil && size.MemoryMB >= runtimes.MinWarmMemoryMB {
		job.Forker, job.Command = p.forker, p.runtime.warm.Command(args, p.source.env, size)
	} else {
		job.Command = p.runtime.Command(p.runtime.RunWith(p.source.options), args, p.source.env, size)
	}
	return job
}

// outcome tells how one of its runs ended, without the output.
func (p *program) outcome(result *sandbox.Result, limits *sandqv1.Limits) *fleetv1.Outcome {
	outcome := verdict(result, limits)
	if heap := p.runtime.Heap; heap.FullMessage != "" && outcome.GetState() == sandqv1.State_FAILED &&
		outcome.GetExitCode() == heap.FullExitCode && bytes.Contains(result.Stderr.Data, []byte(heap.FullMessage)) {
		result.Ending = sandbox.MemoryExceeded
		outcome = verdict(result, limits)
	}
	outcome.WarmProfile, outcome.Compilation = string(p.profile), p.compilation
	return outcome
}

func (p *program) close() { p.inputs.close() }

func sizeFor(limits *sandqv1.Limits) runtimes.Size {
	return runtimes.Size{CPUs: int(limits.GetCpus()), MemoryMB: int(limits.GetMemoryMb())}
}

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
