//go:build linux

package doctor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runner"
)

// A trial is a job that shows a runtime or a library to work.
type trial struct {
	name    string
	runtime string
	// code prints a library's version, or nothing.
	code string
	// provider is the Debian package that has it, if there is one.
	provider string
}

// samples has the trial of each language's usual runtime.
var samples = map[string]trial{
	language.Python.Name:     {code: "pass", provider: "python3"},
	language.JavaScript.Name: {code: ";", provider: "nodejs"},
	language.TypeScript.Name: {code: "let n: number = 1", provider: "nodejs esbuild"},
	language.Bash.Name:       {code: ":", provider: "bash"},
	language.C.Name:          {code: "int main(void) {}", provider: "gcc libc6-dev"},
	language.CPP.Name:        {code: "int main() {}", provider: "g++"},
	language.Go.Name:         {code: "package main\nfunc main() {}", provider: "golang-go"},
	language.Java.Name:       {code: "class Main { public static void main(String[] a) {} }", provider: "default-jdk-headless"},
	language.Rust.Name:       {code: "fn main() {}", provider: "rustc gcc"},
}

// trials has one for each runtime that is not disabled, and one for each library that Python preloads.
func trials(jobs *runner.Runner) (all []trial) {
	for _, offered := range jobs.Runtimes() {
		name := offered.GetName()
		all = append(all, trial{name, name, samples[offered.GetLanguage()].code, samples[name].provider})
	}
	for _, name := range slices.Sorted(maps.Keys(jobs.Missing())) {
		all = append(all, trial{name: name, runtime: name, provider: samples[name].provider})
	}
	if python := language.Python.Name; find(jobs, python) != nil {
		for _, name := range []string{"numpy", "pandas", "matplotlib"} {
			all = append(all, trial{name, python, fmt.Sprintf("import %s\nprint(%[1]s.__version__)", name), "python3-" + name})
		}
	}
	return all
}

func find(jobs *runner.Runner, name string) *sandqv1.Runtime {
	if i := slices.IndexFunc(jobs.Runtimes(), func(r *sandqv1.Runtime) bool { return r.GetName() == name }); i >= 0 {
		return jobs.Runtimes()[i]
	}
	return nil
}

var trialLimits = &sandqv1.Limits{WallSeconds: 120, CpuSeconds: 120, MemoryMb: 512, Cpus: 1, Processes: 64, DiskMb: 16, OutputMb: 1}

func (t trial) run(ctx context.Context, jobs *runner.Runner) (string, error) {
	broken := func(why string) error {
		if t.provider == "" {
			return errors.New(why)
		}
		return fmt.Errorf("%s\nTo mend this on Debian or Ubuntu, run: sudo apt-get install %s", why, t.provider)
	}
	offered := find(jobs, t.runtime)
	switch {
	case offered == nil:
		return "", broken(jobs.Missing()[t.runtime].Error())
	case t.code == "":
		return offered.GetVersion(), nil // Of a new language, only its probe is known.
	}
	code := &fleetv1.Content{Inline: []byte(t.code), Size: int64(len(t.code))}
	spec := &fleetv1.Spec{Language: offered.GetLanguage(), Runtime: t.runtime, Code: code, Limits: trialLimits}
	outcome, err := jobs.Run(ctx, &runner.Attempt{Spec: spec, Gateway: runner.Offline{}})
	version := cmp.Or(lastLine(outcome.GetStdout().GetInline()), offered.GetVersion())
	switch {
	case err != nil:
		return "", err
	case outcome.GetState() == sandqv1.State_FAILED:
		return "", broken(fmt.Sprintf("a job failed with %q", lastLine(outcome.GetStderr().GetInline())))
	case outcome.GetState() == sandqv1.State_COMPILE_FAILED:
		return "", broken(fmt.Sprintf("%s: %q", outcome.GetMessage(), lastLine(outcome.GetCompilation().GetOutput())))
	case outcome.GetState() != sandqv1.State_SUCCEEDED:
		return "", errors.New(outcome.GetMessage())
	case offered.GetLanguage() != language.Python.Name:
		return version, nil
	case outcome.GetWarmProfile() == "":
		return "", errors.New(version + " starts only cold, which is slower")
	}
	return version + ", warm profile " + outcome.GetWarmProfile(), nil
}

func lastLine(printed []byte) string {
	text := bytes.TrimSpace(printed)
	return string(text[bytes.LastIndexByte(text, '\n')+1:])
}
