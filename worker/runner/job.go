package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
	"github.com/sandq-dev/sandq/worker/sandbox/cgroup"
)

func newJob(tenant string, runtime *runtimes.Runtime, spec *fleetv1.Spec, env []string, forker *sandbox.Forker) *sandbox.Job {
	limits := spec.GetLimits()
	cpus := int(limits.GetCpus())
	job := &sandbox.Job{
		Tenant:    tenant,
		Root:      runtimes.Root(cpus),
		Forker:    forker,
		LastCalls: runtime.LastCalls,
		Limits: sandbox.Limits{
			Limits:      cgroup.Limits{MemoryBytes: mebibytes(limits.GetMemoryMb()), Processes: int(limits.GetProcesses()), CPUs: cpus},
			Wall:        seconds(limits.GetWallSeconds()),
			CPU:         seconds(limits.GetCpuSeconds()),
			DiskBytes:   mebibytes(limits.GetDiskMb()),
			OutputBytes: mebibytes(limits.GetOutputMb()),

			EndlessOutput: spec.Long(),
		},
	}
	if forker == nil {
		job.Command = runtime.Command(spec.GetArgs(), env, cpus, int(limits.GetMemoryMb()))
	} else {
		job.Command = runtimes.WarmCommand(spec.GetArgs(), env, cpus)
	}
	return job
}

func mebibytes(n int32) int64 { return int64(n) << 20 }

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

var errFetching = errors.New("fetching the job's input")

// inputs gives a job its content, from wherever that is.
type inputs struct {
	ctx   context.Context
	blobs Gateway
}

func (in *inputs) content(content *fleetv1.Content) sandbox.Content {
	return sandbox.Content{Size: content.GetSize(), Write: func(w io.Writer) error {
		if content.GetDigest() == nil {
			_, err := w.Write(content.GetInline())
			return err
		}
		if err := in.blobs.Read(in.ctx, content.GetDigest(), w); err != nil {
			return fmt.Errorf("%w: %w", errFetching, err)
		}
		return nil
	}}
}

func (in *inputs) files(source string, spec *fleetv1.Spec) []sandbox.File {
	files := []sandbox.File{{Path: source, Content: in.content(spec.GetCode())}}
	for _, file := range spec.GetFiles() {
		files = append(files, sandbox.File{Path: file.GetPath(), Executable: file.GetExecutable(), Content: in.content(file.GetContent())})
	}
	return files
}

// maxScanned is the most source that is read to choose a warm profile. A job with more starts cold,
// which beside compiling so much costs it little.
const maxScanned = 1 << 20

func (in *inputs) traits(spec *fleetv1.Spec) (runtimes.Traits, error) {
	limits := spec.GetLimits()
	traits := runtimes.Traits{Env: spec.GetEnv(), CPUs: int(limits.GetCpus()), MemoryMB: int(limits.GetMemoryMb())}
	sources := []*fleetv1.Content{spec.GetCode()}
	for _, file := range spec.GetFiles() {
		traits.Paths = append(traits.Paths, file.GetPath())
		if strings.HasSuffix(file.GetPath(), ".py") {
			sources = append(sources, file.GetContent())
		}
	}
	var text bytes.Buffer
	for _, source := range sources {
		if traits.Unread = int64(text.Len())+source.GetSize() > maxScanned; traits.Unread {
			break
		}
		if err := in.content(source).Write(&text); err != nil {
			return traits, err
		}
		text.WriteByte('\n')
	}
	traits.Source = text.String()
	return traits, nil
}
