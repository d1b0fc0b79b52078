package runner_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runner"
)

// shared serves every test that does not need a sandbox to itself.
var shared *runner.Runner

var config = runner.Config{CPUs: 2, MemoryMB: 64 << 10, Logger: slog.Default()}

func TestMain(m *testing.M) {
	var err error
	if shared, err = runner.New(config); err != nil {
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

type memoryBlobs struct{ sync.Map }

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

func run(t testing.TB, s *fleetv1.Spec) *fleetv1.Outcome {
	t.Helper()
	outcome, err := shared.Run(t.Context(), "tenant", s, &blobs)
	require.NoError(t, err)
	return outcome
}

// printed runs a job that has to succeed, and gives its output.
func printed(t testing.TB, s *fleetv1.Spec) string {
	t.Helper()
	outcome := run(t, s)
	require.Equal(t, sandqv1.State_SUCCEEDED, outcome.GetState(), "%s%s", text(outcome.GetStdout()), text(outcome.GetStderr()))
	return text(outcome.GetStdout())
}
