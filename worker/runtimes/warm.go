package runtimes

import (
	"io/fs"
	"log/slog"
	"path"
	"strings"
	"sync"

	"github.com/sandq-dev/sandq/worker/sandbox"
)

// Warm keeps Python's warm profiles: fork servers with modules already imported.
type Warm struct {
	logger   *slog.Logger
	profiles map[Profile]*profile
}

type profile struct {
	forker *sandbox.Forker
	failed sync.Once
}

// NewWarm describes the profiles to the sandbox. Each starts when a job first needs it.
func NewWarm(box *sandbox.Sandbox, python *Runtime, logger *slog.Logger) *Warm {
	w := &Warm{logger: logger, profiles: map[Profile]*profile{}}
	var imports []string
	for _, name := range profiles {
		imports = append(imports, name.source())
		files := map[string]string{python.Source: pythonFile("server.py"), "profile.txt": strings.Join(imports, "\n")}
		modules, _ := fs.Glob(pythonFiles, "python/*.py") // It fails only for a bad pattern.
		for _, module := range modules {
			if module = path.Base(module); module != "server.py" && module != "sitecustomize.py" {
				files[module] = pythonFile(module)
			}
		}
		// Otherwise each child would look up every C function that the server has not yet called.
		command := python.Command(nil, nil, []string{"LD_BIND_NOW=1"}, 1, MinWarmMemoryMB)
		launch := sandbox.Launch{Root: *Root(1), Command: command, Files: files}
		w.profiles[name] = &profile{forker: box.NewForker(launch)}
	}
	return w
}

// Choose gives the lightest profile that serves a job, and its forker. With none, it starts cold.
func (w *Warm) Choose(job Traits) (Profile, *sandbox.Forker) {
	name := job.wants()
	if name.numerical() {
		if packages, up := w.start(name); up && !job.replacesAny(packages) {
			return name, w.profiles[name].forker
		}
		name = Wide
	}
	if name != "" {
		if _, up := w.start(name); up {
			return name, w.profiles[name].forker
		}
	}
	return "", nil
}

// start gives the packages that a profile has preloaded, once it is up.
func (w *Warm) start(name Profile) (packages string, up bool) {
	p := w.profiles[name]
	packages, err := p.forker.Greeting()
	if err != nil {
		p.failed.Do(func() {
			w.logger.Warn("a warm profile does not start; its jobs run slower", "profile", name, "error", err)
		})
	}
	return packages, err == nil
}

// WarmCommand is what a job adds to its server's command, which is that of a job with one CPU.
func WarmCommand(args, env []string, cpus int) sandbox.Command {
	if cpus > 1 {
		env = append(threadPools(cpus), env...)
	}
	return sandbox.Command{Args: args, Env: env}
}
