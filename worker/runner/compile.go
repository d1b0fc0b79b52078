package runner

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runtimes"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

const (
	maxCompilerOutput = 128 << 10
	restLeftOut       = "\n[the rest is left out]\n"
	// maxBuild bounds what is taken into memory from a compiler's folder.
	maxBuild = 256 << 20
	// A compiler's folders are on disk if the job's are, and its input is larger than this.
	compileInMemory = 16 << 20
)

// A build is what a compiler made. It is taken before the program runs, and never changed.
type build struct {
	files       []sandbox.File
	compilation *fleetv1.Compilation
	// failure is nil if it compiled. stopped tells that the compiler did not end by itself.
	failure *fleetv1.Outcome
	stopped bool
}

func (b *build) size() int64 {
	return buildOverhead + int64(len(b.compilation.GetOutput())) + sizeOf(b.files)
}

func sizeOf(files []sandbox.File) (size int64) {
	for _, file := range files {
		size += file.Size + int64(len(file.Path))
	}
	return size
}

// compile adds the build to a program's files, or gives the outcome of a job that has none.
func (r *Runner) compile(ctx context.Context, attempt *Attempt, p *program) (*fleetv1.Outcome, error) {
	if i := slices.IndexFunc(p.files, inBuildFolder); i >= 0 {
		message := fmt.Sprintf("the file %q is in the compiler's way: %s is kept for what it builds", p.files[i].Path, runtimes.BuildFolder)
		return fleetv1.Unrun(sandqv1.State_REJECTED, message), nil
	}
	limits := sandqv1.DefaultCompileLimits()
	proto.Merge(limits, p.source.compile.GetLimits())
	limits.Cpus = p.source.limits.GetCpus()
	built, cached, err := r.builds.get(ctx, p.buildKey(limits), func() (*build, error) { return r.buildPrepared(ctx, attempt, p, limits) })
	switch {
	case ctx.Err() != nil:
		return cancelledUnstarted(), nil //nolint:nilerr // A cancel is an outcome.
	case err != nil:
		return nil, err
	}
	// The compiler has no secret, but the code that it quotes may. A build is shared, so a copy is masked.
	said, cut := bytes.CutSuffix(built.compilation.GetOutput(), []byte(restLeftOut))
	if said = attempt.access.masker.Bytes(said, cut || built.stopped); cut {
		said = slices.Concat(said, []byte(restLeftOut))
	}
	p.compilation = &fleetv1.Compilation{ExitCode: built.compilation.GetExitCode(), Output: said, Cached: cached}
	if !cached {
		p.compilation.WallTime, p.compilation.CpuTime = built.compilation.GetWallTime(), built.compilation.GetCpuTime()
	}
	if built.failure != nil {
		failure := proto.CloneOf(built.failure)
		failure.Compilation = p.compilation
		return failure, nil
	}
	p.files = append(p.files, built.files...)
	return nil, nil
}

func inBuildFolder(file sandbox.File) bool {
	return strings.HasPrefix(file.Path+"/", runtimes.BuildFolder+"/")
}

// buildKey covers all that the compiler is given. The job's environment and input are not.
func (p *program) buildKey(limits *sandqv1.Limits) buildKey {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q", p.runtime.Name, p.runtime.Digest, p.source.compile.GetFlags())
	for _, file := range append([]*fleetv1.File{{Content: p.source.code}}, p.source.files...) {
		content := file.GetContent()
		fmt.Fprintf(hash, "%q %t %q %x", file.GetPath(), file.GetExecutable(), content.GetDigest(), sha256.Sum256(content.GetInline()))
	}
	return buildKey{tenant: p.tenant, content: [sha256.Size]byte(hash.Sum(nil)), limits: limits.String()}
}

// buildPrepared sets off the preparation that would help. A compile that hits a limit without that
// help is tried again with it, so that no verdict depends on how new the worker is.
func (r *Runner) buildPrepared(ctx context.Context, attempt *Attempt, p *program, limits *sandqv1.Limits) (*build, error) {
	var code []byte
	if len(p.runtime.steps) > 0 && p.source.code.GetSize() <= maxScanned {
		var err error
		if code, err = p.inputs.load(p.source.code); err != nil {
			return nil, err
		}
	}
	needed, helpful := r.preparer.request(p.runtime, code)
	if err := awaitSteps(ctx, needed); err != nil {
		return nil, err
	}
	built, err := r.build(ctx, attempt, p, limits)
	if err != nil || built.failure.GetLimitHit() == sandqv1.Limit_LIMIT_UNSPECIFIED || len(helpful) == 0 {
		return built, err
	}
	if err := awaitSteps(ctx, helpful); err != nil {
		return nil, err
	}
	return r.build(ctx, attempt, p, limits)
}

func (r *Runner) build(ctx context.Context, attempt *Attempt, p *program, limits *sandqv1.Limits) (*build, error) {
	job := p.runtime.toolJob(p.tenant, p.runtime.Compile, p.source.compile.GetFlags(), limits)
	job.Files = append(job.Files, p.files...)
	if attempt.Spec.OnDisk() && sizeOf(p.files) > compileInMemory {
		job.Disk = r.diskDir
	}
	built := &build{}
	var untaken error
	job.Collect = func(folder *sandbox.Folder) error {
		built.files, untaken = takeBuild(folder)
		return nil
	}
	result, err := r.sandbox.Run(ctx, job)
	if err != nil {
		return nil, err
	}
	if result.Ending == sandbox.Cancelled {
		return nil, ctx.Err()
	}
	ended := judge(result, limits, "the compiler", "compile.limits")
	output := slices.Concat(result.Stdout.Data, result.Stderr.Data)
	if len(output) > maxCompilerOutput {
		output = slices.Concat(output[:maxCompilerOutput-len(restLeftOut)], []byte(restLeftOut))
	}
	built.compilation = &fleetv1.Compilation{ExitCode: ended.GetExitCode(), Output: output, WallTime: ended.GetWallTime(), CpuTime: ended.GetCpuTime()}
	message := ended.GetMessage()
	switch {
	case message != "":
	case ended.GetState() != sandqv1.State_SUCCEEDED:
		message = "the code did not compile"
	case errors.Is(untaken, runtimes.ErrBuildUnreadable):
		message = fmt.Sprintf("%v: a build has up to %d MiB", runtimes.ErrBuildUnreadable, maxBuild>>20)
	default:
		return built, untaken
	}
	built.files, built.stopped = nil, result.Ending != sandbox.Exited
	built.failure = &fleetv1.Outcome{State: sandqv1.State_COMPILE_FAILED, ExitCode: -1, LimitHit: ended.GetLimitHit(), Message: message}
	return built, nil
}

func takeBuild(folder *sandbox.Folder) (files []sandbox.File, err error) {
	room := int64(maxBuild)
	err = runtimes.EachBuilt(folder, func(file sandbox.Written, content io.Reader) error {
		if room -= file.Size; room < 0 {
			return runtimes.ErrBuildUnreadable
		}
		data := make([]byte, file.Size)
		files = append(files, sandbox.File{Path: file.Path, Executable: file.Executable, Content: sandbox.Bytes(data)})
		_, err := io.ReadFull(content, data)
		return err
	})
	return files, err
}
