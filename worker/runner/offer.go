package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// A runtime is one that works here.
type runtime struct {
	*runtimes.Runtime
	warm *runtimes.Warm // nil but for Python
	// There are no steps without a shelf for what they make.
	shelf *runtimes.Shelf
	steps []*step
}

var probeLimits = &sandqv1.Limits{WallSeconds: 60, CpuSeconds: 60, MemoryMb: 512, Cpus: 1, Processes: 64, DiskMb: 1, OutputMb: 1}

// offerAll tries every runtime at once. One that fails is left out.
func (r *Runner) offerAll(all []runtimes.Settings, cache runtimes.Cache) error {
	opened, failures := make([]*runtime, len(all)), make([]error, len(all))
	var trying sync.WaitGroup
	for i, settings := range all {
		trying.Go(func() { opened[i], failures[i] = r.open(settings, cache) })
	}
	trying.Wait()
	for i, rt := range opened {
		name := all[i].Name
		if rt != nil {
			r.offer(rt)
			continue
		}
		level := slog.LevelWarn
		if _, usual := language.Named(name); usual && errors.Is(failures[i], runtimes.ErrNotInstalled) {
			level = slog.LevelDebug
		}
		r.logger.Log(context.Background(), level, "a runtime is not offered", "runtime", name, "because", failures[i])
		r.missing[name], failures[i] = failures[i], fmt.Errorf("%s: %w", name, failures[i])
	}
	if len(r.offered) == 0 {
		return errors.Join(errors.New("no runtime works: install python3, nodejs or bash under /usr, or check --runtimes"), errors.Join(failures...))
	}
	return nil
}

func (r *Runner) open(settings runtimes.Settings, cache runtimes.Cache) (*runtime, error) {
	opened, err := settings.Open(context.Background(), cache)
	if err != nil {
		return nil, err
	}
	rt := &runtime{Runtime: opened}
	printed, err := runTool(context.Background(), r.sandbox, rt.toolJob("", rt.Probe, nil, probeLimits), probeLimits)
	if err != nil {
		return nil, err
	}
	if err := rt.Identify(string(printed)); err != nil {
		return nil, err
	}
	if len(rt.Prepare) == 0 {
		return rt, nil
	}
	if rt.shelf, err = rt.OpenShelf(cache); err != nil {
		r.logger.Warn("a runtime cannot be prepared; its jobs compile slower", "runtime", rt.Name, "error", err)
		return rt, nil
	}
	for _, s := range rt.Prepare {
		rt.steps = append(rt.steps, &step{Step: s})
	}
	return rt, nil
}

func (r *Runner) offer(rt *runtime) {
	if rt.Language == language.Python.Name {
		rt.warm = runtimes.NewWarm(r.sandbox, rt.Runtime, r.logger)
	}
	offered := &sandqv1.Runtime{
		Name: rt.Name, Language: rt.Language, Version: rt.Version, Digest: rt.Digest, Source: rt.Source, Compiled: len(rt.Compile) > 0,
	}
	for _, p := range rt.Packages {
		offered.Packages = append(offered.Packages, &sandqv1.Package{Name: p.Name, Version: p.Version})
	}
	r.runtimes[rt.Name], r.offered = rt, append(r.offered, offered)
}

// Runtimes lists what this machine can run, by name. The caller changes none of it.
func (r *Runner) Runtimes() []*sandqv1.Runtime { return r.offered }

// Missing tells why each other runtime is not offered, unless it was disabled.
func (r *Runner) Missing() map[string]error { return r.missing }

// toolJob runs one of the runtime's own commands, with a folder to build in.
func (rt *runtime) toolJob(tenant string, command runtimes.Command, args []string, limits *sandqv1.Limits) *sandbox.Job {
	size := sizeFor(limits)
	job := &sandbox.Job{
		Tenant: tenant, Root: rt.RootFor(size.CPUs), Command: rt.Command(command, args, nil, size),
		Files: []sandbox.File{runtimes.BuildPlaceholder}, Limits: sandboxLimits(limits),
	}
	job.Limits.EndlessOutput = true
	return job
}

// runTool gives what a job printed, or an error unless it succeeded.
func runTool(ctx context.Context, box *sandbox.Sandbox, job *sandbox.Job, limits *sandqv1.Limits) ([]byte, error) {
	result, err := box.Run(ctx, job)
	if err != nil {
		return nil, err
	}
	ended := judge(result, limits, "it", "limits")
	if ended.GetState() == sandqv1.State_SUCCEEDED {
		return result.Stdout.Data, nil
	}
	const notFound, shown = 127, 1000
	said := bytes.TrimSpace(result.Stderr.Data)
	said = said[max(0, len(said)-shown):]
	if ended.GetExitCode() == notFound {
		return nil, fmt.Errorf("%w: %s", runtimes.ErrNotInstalled, said)
	}
	return nil, fmt.Errorf("%s: %s", cmp.Or(ended.GetMessage(), fmt.Sprint("exit status ", ended.GetExitCode())), said)
}
