package runtimes

import (
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/sandq-dev/sandq/worker/sandbox"
)

// Warm keeps Python's warm profiles: fork servers with modules already imported.
type Warm struct {
	python   *Runtime
	logger   *slog.Logger
	profiles map[Profile]*profile
	// sessions have servers of their own, which they would otherwise keep from being replaced.
	sessions map[Profile]*profile
}

type profile struct {
	forker *sandbox.Forker
	failed sync.Once
}

// NewWarm describes the profiles to the sandbox. Each starts when a job first needs it.
func NewWarm(box *sandbox.Sandbox, python *Runtime, logger *slog.Logger) *Warm {
	w := &Warm{python: python, logger: logger, profiles: map[Profile]*profile{}, sessions: map[Profile]*profile{}}
	var imports []string
	for _, name := range profiles {
		imports = append(imports, name.source())
		w.profiles[name] = &profile{forker: box.NewForker(w.launch(imports, ""))}
		if name == Wide || name == Plot {
			launch := w.launch(append([]string{sessionImport}, imports...), sessionProgram)
			w.sessions[name] = &profile{forker: box.NewLastingForker(launch)}
		}
	}
	for name, modules := range python.Profiles {
		own := slices.Clone(imports[:slices.Index(profiles, Wide)+1])
		for _, module := range modules {
			own = append(own, "import "+module+"\n")
		}
		w.profiles[name] = &profile{forker: box.NewForker(w.launch(own, ""))}
	}
	return w
}

// launch describes a server whose children run program, or else their job's source.
func (w *Warm) launch(imports []string, program string) sandbox.Launch {
	files := map[string]string{w.python.Source: pythonFile("server.py"), "profile.txt": strings.Join(imports, "\n"), "program.txt": program}
	modules, _ := fs.Glob(pythonFiles, "python/*.py") // It fails only for a bad pattern.
	for _, module := range modules {
		if module = path.Base(module); module != "server.py" && !slices.Contains(ownPython, module) {
			files[module] = pythonFile(module)
		}
	}
	// Otherwise each child would look up every C function that the server has not yet called.
	command := w.python.Command(w.python.Run, nil, []string{"LD_BIND_NOW=1"}, serverSize)
	return sandbox.Launch{Root: *w.python.RootFor(serverSize.CPUs), Command: command, Files: files}
}

var serverSize = Size{CPUs: 1, MemoryMB: MinWarmMemoryMB}

// Choose gives the lightest profile that serves a job, and its forker. With none, it starts cold.
func (w *Warm) Choose(job Traits) (Profile, *sandbox.Forker) { return w.choose(job, w.profiles) }

func (w *Warm) choose(job Traits, among map[Profile]*profile) (Profile, *sandbox.Forker) {
	name := job.wants(w.python.Profiles)
	if name.numerical() {
		if packages, up := w.start(name, among[name]); up && !job.replacesAny(packages) {
			return name, among[name].forker
		}
		name = Wide
	}
	if name != "" {
		if _, up := w.start(name, among[name]); up {
			return name, among[name].forker
		}
	}
	return "", nil
}

// start gives the packages that a profile has preloaded, once it is up.
func (w *Warm) start(name Profile, p *profile) (packages string, up bool) {
	packages, err := p.forker.Greeting()
	if err != nil {
		p.failed.Do(func() {
			w.logger.Warn("a warm profile does not start; its jobs run slower", "runtime", w.python.Name, "profile", name, "error", err)
		})
	}
	return packages, err == nil
}

// Command is what a job adds to its server's command.
func (w *Warm) Command(args, env []string, size Size) sandbox.Command {
	var resized []string
	for name, value := range w.python.env {
		if own := w.python.expand(value, size); own != w.python.expand(value, serverSize) {
			resized = append(resized, name+"="+own)
		}
	}
	return sandbox.Command{Args: args, Env: append(resized, env...)}
}
