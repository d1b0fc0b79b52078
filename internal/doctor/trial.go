//go:build linux

package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runner"
)

// A trial is a job that prints the version of an interpreter or a library.
type trial struct {
	name     string
	language language.Language
	code     string
	// provider is the Debian package that has it.
	provider string
}

var trials = []trial{
	{"python", language.Python, "import sys; print(sys.version.split()[0])", "python3"},
	{"javascript", language.JavaScript, "console.log('node', process.versions.node)", "nodejs"},
	{"bash", language.Bash, "echo $BASH_VERSION", "bash"},
	library("numpy"), library("pandas"), library("matplotlib"),
}

func library(name string) trial {
	return trial{name, language.Python, fmt.Sprintf("import %s\nprint(%[1]s.__version__)", name), "python3-" + name}
}

var trialLimits = &sandqv1.Limits{WallSeconds: 120, CpuSeconds: 120, MemoryMb: 512, Cpus: 1, Processes: 64, DiskMb: 16, OutputMb: 1}

func (t trial) run(ctx context.Context, jobs *runner.Runner) (string, error) {
	missing := func(why string) error {
		return fmt.Errorf("%s\nTo mend this on Debian or Ubuntu, run: sudo apt-get install %s", why, t.provider)
	}
	if !slices.ContainsFunc(jobs.Runtimes(), func(r runner.Runtime) bool { return r.Name == t.language.Name }) {
		return "", missing("there is no " + t.language.Name + " that works under /usr, which is all that jobs see")
	}
	code := &fleetv1.Content{Inline: []byte(t.code), Size: int64(len(t.code))}
	outcome, err := jobs.Run(ctx, &runner.Attempt{Spec: &fleetv1.Spec{Language: t.language.Name, Code: code, Limits: trialLimits}, Gateway: runner.Offline{}})
	version := lastLine(outcome.GetStdout())
	switch {
	case err != nil:
		return "", err
	case outcome.GetState() == sandqv1.State_FAILED:
		return "", missing(fmt.Sprintf("a job failed with %q", lastLine(outcome.GetStderr())))
	case outcome.GetState() != sandqv1.State_SUCCEEDED:
		return "", errors.New(outcome.GetMessage())
	case t.language.Name != language.Python.Name:
		return version, nil
	case outcome.GetWarmProfile() == "":
		return "", errors.New(version + " starts only cold, which is slower")
	}
	return version + ", warm profile " + outcome.GetWarmProfile(), nil
}

func lastLine(stream *fleetv1.Content) string {
	text := bytes.TrimSpace(stream.GetInline())
	return string(text[bytes.LastIndexByte(text, '\n')+1:])
}
