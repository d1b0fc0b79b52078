package analyst

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sandq-dev/sandq/internal/policy/facts"
)

// A process that has neither answered nor used its budget in this time is not being run.
const patience = time.Minute

// A process is an analyst. It ends when it is stopped, or with its parent, as its input closes.
type process struct {
	command  *exec.Cmd
	requests *gob.Encoder
	replies  *gob.Decoder
	started  bool
	// It may be read once the process has been stopped.
	lastWords lastWords
	// It stops the process, while that is idle.
	retirement *time.Timer
}

func start() (*process, error) {
	// This path holds even after an upgrade has replaced the file.
	command := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{processName}, Dir: "/",
		// One thread at a time is fastest for esbuild's small inputs. The watchdog preempts it.
		Env:         []string{"GOMAXPROCS=1"},
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	in, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := command.StdoutPipe()
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	p := &process{command: command, requests: gob.NewEncoder(in), replies: gob.NewDecoder(out)}
	command.Stderr = &p.lastWords
	return p, command.Start()
}

// ask also returns whether the process can be asked again. If not, it has been stopped.
func (p *process) ask(ctx context.Context, request *Request) (reply *Reply, alive bool, err error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	spare := context.AfterFunc(waiting, p.kill)
	if !p.started {
		err = p.replies.Decode(&Reply{})
		p.started = err == nil
	}
	if reply = new(Reply); err == nil {
		err = p.requests.Encode(request)
	}
	if err == nil {
		err = p.replies.Decode(reply)
	}
	if spare() && err == nil {
		return reply, true, nil
	}
	p.stop()
	switch state := p.command.ProcessState; {
	case ctx.Err() != nil:
		return nil, false, ctx.Err()
	case waiting.Err() != nil:
		return nil, false, fmt.Errorf("%w: the analyst did not answer in %v", ErrUnavailable, patience)
	case p.started && (state.ExitCode() == exitAtLimit || state.Sys().(syscall.WaitStatus).Signal() == syscall.SIGSEGV) && !p.lastWords.blameTheMachine():
		return &Reply{facts.Report{Fault: TooComplex}, request.Budget}, false, nil
	default:
		return nil, false, fmt.Errorf("%w: the analyst ended (%s): %q", ErrUnavailable, state, p.lastWords)
	}
}

func (p *process) kill() { _ = p.command.Process.Kill() }

func (p *process) stop() {
	p.kill()
	_ = p.command.Wait()
}

// lastWords keeps the start of what a process writes as it crashes.
type lastWords []byte

func (w *lastWords) Write(text []byte) (int, error) {
	*w = append(*w, text[:min(len(text), 200-len(*w))]...)
	return len(text), nil
}

// blameTheMachine tells a shortage of memory or threads, or somebody's signal, from a crash that a
// source caused. Go's runtime exits with one status for them all.
func (w *lastWords) blameTheMachine() bool {
	causes := []string{"out of memory", "cannot allocate", "failed to allocate", "failed to create new OS thread", "pthread_create failed", "SIGQUIT"}
	return slices.ContainsFunc(causes, func(cause string) bool { return strings.Contains(string(*w), cause) })
}
