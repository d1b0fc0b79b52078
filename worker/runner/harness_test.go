package runner_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runner"
)

// shared serves every test that does not need a sandbox to itself.
var shared *runner.Runner

var config = runner.Config{CPUs: 2, DiskDir: os.TempDir(), Logger: slog.Default()}

var pythonPrefix = flag.String("python", "/usr", "virtualenv or conda `prefix` whose Python to test")

func newShared() (*runner.Runner, error) {
	if *pythonPrefix == "/usr" {
		return runner.New(config)
	}
	settings, err := os.CreateTemp("", "runtimes")
	if err != nil {
		return nil, err
	}
	defer os.Remove(settings.Name())
	fmt.Fprintf(settings, "runtimes: {python: {prefix: %q}}", *pythonPrefix)
	own := config
	own.Runtimes = settings.Name()
	if err := settings.Close(); err != nil {
		return nil, err
	}
	return runner.New(own)
}

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	if shared, err = newShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	if err := shared.Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

type memoryBlobs struct {
	runner.Offline
	sync.Map
}

var blobs memoryBlobs

func (b *memoryBlobs) Read(_ context.Context, digest []byte, w io.Writer) error {
	data, found := b.Load(string(digest))
	if !found {
		return errors.New("no such blob")
	}
	_, err := w.Write(data.([]byte))
	return err
}

func (b *memoryBlobs) Write(_ context.Context, r io.Reader) (*fleetv1.Content, error) {
	data, err := io.ReadAll(r)
	digest := sha256.Sum256(data)
	b.Store(string(digest[:]), data)
	return &fleetv1.Content{Digest: digest[:], Size: int64(len(data))}, err
}

func inline(text string) *fleetv1.Content {
	return &fleetv1.Content{Inline: []byte(text), Size: int64(len(text))}
}

func text(content *fleetv1.Content) string {
	var stored bytes.Buffer
	_ = blobs.Read(context.Background(), content.GetDigest(), &stored)
	return string(content.GetInline()) + stored.String()
}

type option func(*fleetv1.Spec)

func spec(language, code string, options ...option) *fleetv1.Spec {
	s := &fleetv1.Spec{Language: language, Code: inline(code), Limits: &sandqv1.Limits{
		WallSeconds: 120, CpuSeconds: 120, MemoryMb: 1024, Cpus: 1, Processes: 256, DiskMb: 256, OutputMb: 16,
	}}
	for _, apply := range options {
		apply(s)
	}
	return s
}

func python(code string, options ...option) *fleetv1.Spec { return spec("python", code, options...) }
func bash(code string, options ...option) *fleetv1.Spec   { return spec("bash", code, options...) }

func cold(s *fleetv1.Spec) { s.ColdStart = true }

func attempt(tenant string, s *fleetv1.Spec) *runner.Attempt {
	return &runner.Attempt{Tenant: tenant, Spec: s, Gateway: &blobs}
}

func run(tb testing.TB, s *fleetv1.Spec) *fleetv1.Outcome {
	tb.Helper()
	outcome, err := shared.Run(tb.Context(), attempt("tenant", s))
	require.NoError(tb, err)
	return outcome
}

// printed runs a job that has to succeed, and gives its output.
func printed(tb testing.TB, s *fleetv1.Spec) string {
	tb.Helper()
	outcome := run(tb, s)
	require.Equal(tb, sandqv1.State_SUCCEEDED, outcome.GetState(), "%s%s", text(outcome.GetStdout()), text(outcome.GetStderr()))
	return text(outcome.GetStdout())
}

func stdin(text string) option       { return func(s *fleetv1.Spec) { s.Stdin = inline(text) } }
func args(words ...string) option    { return func(s *fleetv1.Spec) { s.Args = words } }
func env(pairs ...string) option     { return func(s *fleetv1.Spec) { s.Env = pairs } }
func outputs(globs ...string) option { return func(s *fleetv1.Spec) { s.Outputs = globs } }

func file(path, text string) option {
	return func(s *fleetv1.Spec) { s.Files = append(s.Files, &fleetv1.File{Path: path, Content: inline(text)}) }
}

func limits(changes *sandqv1.Limits) option {
	return func(s *fleetv1.Spec) { proto.Merge(s.GetLimits(), changes) }
}

// warmAndCold runs a test twice, side by side, with an option that says how Python starts.
func warmAndCold(t *testing.T, test func(t *testing.T, start option)) {
	t.Helper()
	for name, start := range map[string]option{"warm": func(*fleetv1.Spec) {}, "cold": cold} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start)
		})
	}
}

// An ending is what a caller can see of a run.
type ending struct {
	Status         int
	Stdout, Stderr string
}

func endingOf(outcome *fleetv1.Outcome) ending {
	return ending{int(outcome.GetExitCode()), text(outcome.GetStdout()), text(outcome.GetStderr())}
}

// natively runs a job on the host with no sandbox, as the standard for what it should do in one.
func natively(t *testing.T, s *fleetv1.Spec) ending {
	t.Helper()
	home, folder := t.TempDir(), t.TempDir()
	l, _ := language.Named(s.GetLanguage())
	interpreter := map[string]string{"python": *pythonPrefix + "/bin/python3", "javascript": "/usr/bin/node", "bash": "/usr/bin/bash"}[l.Name]
	for _, f := range append([]*fleetv1.File{{Path: l.Source, Content: s.GetCode()}}, s.GetFiles()...) {
		path := filepath.Join(folder, f.GetPath())
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(text(f.GetContent())), 0o644))
	}
	var stdout, stderr strings.Builder
	command := exec.CommandContext(t.Context(), interpreter, append([]string{l.Source}, s.GetArgs()...)...)
	command.Dir, command.Stdin, command.Stdout, command.Stderr = folder, strings.NewReader(text(s.GetStdin())), &stdout, &stderr
	command.Env = append([]string{"PATH=/usr/bin:/bin", "LANG=C.UTF-8", "HOME=" + home}, s.GetEnv()...)
	_ = command.Run()
	require.NotNil(t, command.ProcessState)
	status := command.ProcessState.ExitCode()
	if wait := command.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		status = 128 + int(wait.Signal())
	}
	relocate := strings.NewReplacer(folder, "/job").Replace
	return ending{status, relocate(stdout.String()), relocate(stderr.String())}
}
