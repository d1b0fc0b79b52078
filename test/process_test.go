//go:build linux

package test

import (
	"bytes"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// patience bounds every wait. It is long because reaching it is a failure, never a result.
const patience = 2 * time.Minute

// A process is a running sandq command.
type process struct {
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

// An output can be read while it is being written.
type output struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}

// An exit is how a command ended.
type exit struct {
	status         int
	stdout, stderr string
}

// A shell is a home folder and settings to run commands with.
type shell struct {
	t    *testing.T
	home string
	env  []string
}

func newShell(t *testing.T, env ...string) shell {
	t.Helper()
	return shell{t, t.TempDir(), env}
}

func (s shell) start(stdin string, args ...string) *process {
	s.t.Helper()
	p := &process{cmd: exec.Command(binary, args...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env = s.home, environment(s.home, s.env...)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(stdin), &p.stdout, &p.stderr
	require.NoError(s.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	s.t.Cleanup(func() {
		if ended := p.signal(s.t, syscall.SIGTERM); s.t.Failed() && ended.stderr != "" {
			s.t.Logf("sandq %.100q: %.5000s", args, ended.stderr)
		}
	})
	return p
}

// try runs a command to its end.
func (s shell) try(stdin string, args ...string) exit {
	s.t.Helper()
	return s.start(stdin, args...).wait(s.t)
}

// sandq runs a command that must succeed, and returns its output.
func (s shell) sandq(args ...string) string {
	s.t.Helper()
	ended := s.try("", args...)
	require.Zero(s.t, ended.status, ended.stderr)
	return ended.stdout
}

func (p *process) wait(t *testing.T) exit {
	t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		_ = p.cmd.Process.Kill()
		t.Fatalf("%.100q did not end:\n%s", p.cmd.Args, &p.stderr)
	}
	require.NotContains(t, p.stderr.String(), "DATA RACE")
	return exit{p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

func (p *process) signal(t *testing.T, signal syscall.Signal) exit {
	t.Helper()
	_ = p.cmd.Process.Signal(signal) // It may have ended.
	return p.wait(t)
}

// until waits for something that a process should bring about before it ends.
func (p *process) until(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.After(patience); !happened(); {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-p.ended:
			t.Fatalf("the command ended before %s:\n%s", what, &p.stderr)
		case <-deadline:
			t.Fatalf("gave up waiting until %s:\n%s", what, &p.stderr)
		}
	}
}
