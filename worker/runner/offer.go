package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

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

// A menu has the runtimes that work here.
type menu struct {
	box   *sandbox.Sandbox
	cache runtimes.Cache
	log   *slog.Logger
	// byName has each *runtime. offered and missing are as offerAll left them.
	byName  sync.Map
	offered []*sandqv1.Runtime
	missing map[string]error
	late    chan *sandqv1.Runtime
	trying  sync.WaitGroup
	giveUp  context.CancelFunc
}

// A try is how the opening of a runtime ended.
type try struct {
	name    string
	offered *sandqv1.Runtime
	err     error
}

// offerAll tries every runtime at once. One that fails is left out, and a slow image is left to come late.
func (m *menu) offerAll(all []runtimes.Settings, imageWait time.Duration) error {
	var ctx context.Context
	ctx, m.giveUp = context.WithCancel(context.Background())
	m.missing, m.late = map[string]error{}, make(chan *sandqv1.Runtime, len(all))
	tries, isImage := make(chan try, len(all)), map[string]bool{}
	for _, settings := range all {
		isImage[settings.Name] = settings.Image != nil
		m.trying.Go(func() { tries <- m.try(ctx, settings) })
	}
	var timeout <-chan time.Time
	if imageWait > 0 {
		timeout = time.After(imageWait)
	}
	failures := []error{errors.New("no runtime works: install python3, nodejs or bash under /usr, or check --runtimes")}
	for waited := false; len(isImage) > 0; {
		if waited && len(m.offered) > 0 && !slices.Contains(slices.Collect(maps.Values(isImage)), false) {
			m.log.Info("starting without images that are still being fetched", "runtimes", slices.Sorted(maps.Keys(isImage)))
			m.trying.Go(func() { m.offerLate(tries, len(isImage)) })
			break
		}
		select {
		case <-timeout:
			waited = true
		case t := <-tries:
			if delete(isImage, t.name); t.err == nil {
				m.offered = append(m.offered, t.offered)
			} else {
				m.missing[t.name], failures = t.err, append(failures, fmt.Errorf("%s: %w", t.name, t.err))
			}
		}
	}
	if len(m.offered) == 0 {
		return errors.Join(failures...)
	}
	slices.SortFunc(m.offered, func(a, b *sandqv1.Runtime) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return nil
}

func (m *menu) offerLate(tries <-chan try, left int) {
	for range left {
		if t := <-tries; t.err == nil {
			m.log.Info("an image has arrived", "runtime", t.name)
			m.late <- t.offered
		}
	}
}

func (m *menu) try(ctx context.Context, settings runtimes.Settings) try {
	rt, err := m.open(ctx, settings)
	if err == nil {
		return try{name: rt.Name, offered: m.offer(rt)}
	}
	level := slog.LevelWarn
	if _, usual := language.Named(settings.Name); usual && settings.Image == nil && settings.Root+settings.Prefix == "" && errors.Is(err, runtimes.ErrNotInstalled) || ctx.Err() != nil {
		level = slog.LevelDebug
	}
	m.log.Log(ctx, level, "a runtime is not offered", "runtime", settings.Name, "because", err)
	return try{name: settings.Name, err: err}
}

func (m *menu) open(ctx context.Context, settings runtimes.Settings) (*runtime, error) {
	opened, err := settings.Open(ctx, m.cache)
	if err != nil {
		return nil, err
	}
	rt := &runtime{Runtime: opened}
	printed, err := runTool(ctx, m.box, rt.toolJob("", rt.Probe, nil, probeLimits), probeLimits)
	if err != nil {
		return nil, err
	}
	if err := rt.Identify(string(printed)); err != nil {
		return nil, err
	}
	if len(rt.Prepare) == 0 {
		return rt, nil
	}
	if rt.shelf, err = rt.OpenShelf(m.cache); err != nil {
		m.log.Warn("a runtime cannot be prepared; its jobs compile slower", "runtime", rt.Name, "error", err)
		return rt, nil
	}
	for _, s := range rt.Prepare {
		rt.steps = append(rt.steps, &step{Step: s})
	}
	return rt, nil
}

func (m *menu) offer(rt *runtime) *sandqv1.Runtime {
	if rt.Language == language.Python.Name {
		rt.warm = runtimes.NewWarm(m.box, rt.Runtime, m.log)
	}
	offered := &sandqv1.Runtime{
		Name: rt.Name, Language: rt.Language, Version: rt.Version, Digest: rt.Digest, Source: rt.Source, Compiled: len(rt.Compile) > 0,
	}
	for _, p := range rt.Packages {
		offered.Packages = append(offered.Packages, &sandqv1.Package{Name: p.Name, Version: p.Version})
	}
	m.byName.Store(rt.Name, rt)
	return offered
}

// runtime is nil for one that does not work here.
func (m *menu) runtime(name string) *runtime {
	found, _ := m.byName.Load(name)
	rt, _ := found.(*runtime)
	return rt
}

func (m *menu) closeRuntimes() (err error) {
	m.giveUp()
	m.trying.Wait()
	for name := range m.byName.Range {
		if shelf := m.runtime(name.(string)).shelf; shelf != nil {
			err = errors.Join(err, shelf.Close())
		}
	}
	return err
}

// Late brings each runtime that is not among the Runtimes, because New did not wait for its image.
func (r *Runner) Late() <-chan *sandqv1.Runtime { return r.late }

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
