//go:build linux && chaos

package chaos

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// A server is a place in the fleet, which one process after another fills.
type server struct {
	fleet *fleet
	name  string
	// command is given a name that no earlier process had.
	command func(incarnation string) []string
	// hear is given each line of the log, and tells whether it says that the process is ready.
	hear func(incarnation, line string) (ready bool)
	// gone, if set, is called when a process has ended.
	gone func()

	// busy is held by the fault that is working on it.
	busy    sync.Mutex
	births  int
	current atomic.Pointer[process]
}

// A process is one incarnation of a server.
type process struct {
	name         string
	cmd          *exec.Cmd
	ready, ended chan struct{}
	// doomed says that the test has given it a reason to end.
	doomed atomic.Bool
}

func (f *fleet) add(s *server) *server {
	s.fleet = f
	f.t.Cleanup(s.dismiss)
	return s
}

// start tries again like a supervisor, since a server exits if it cannot reach its own at the start.
func (s *server) start() {
	s.fleet.await(s.name+" starts", func() bool {
		p := s.spawn()
		select {
		case <-p.ready:
			return true
		case <-p.ended:
			time.Sleep(250 * time.Millisecond)
			return false
		case <-time.After(patience):
			return false
		}
	})
}

func (s *server) spawn() *process {
	f := s.fleet
	s.births++
	p := &process{name: fmt.Sprintf("%s.%d", s.name, s.births), ready: make(chan struct{}), ended: make(chan struct{})}
	args := s.command(p.name)
	p.cmd = exec.Command(args[0], args[1:]...)
	p.cmd.Env = f.environment()
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	// What a process has written to a pipe can still be read after it is killed.
	log, err := p.cmd.StderrPipe()
	require.NoError(f.t, err)
	require.NoError(f.t, p.cmd.Start())
	s.current.Store(p)
	go func() {
		defer close(p.ended)
		ready := false
		for lines := bufio.NewScanner(log); lines.Scan(); {
			if s.hear(p.name, lines.Text()) && !ready {
				ready = true
				close(p.ready)
			}
			f.journal.note(p.name, lines.Text())
		}
		err := p.cmd.Wait()
		if s.gone != nil {
			s.gone()
		}
		if ready && !p.doomed.Load() {
			f.t.Errorf("%s ended by itself: %v", p.name, err)
		}
	}()
	return p
}

func (s *server) signal(signal syscall.Signal) {
	p := s.current.Load()
	if signal == syscall.SIGKILL || signal == syscall.SIGTERM {
		p.doomed.Store(true)
	}
	_ = p.cmd.Process.Signal(signal) // It may have ended.
}

// stop returns the exit status.
func (s *server) stop(signal syscall.Signal) int {
	s.signal(signal)
	return s.wait()
}

func (s *server) wait() int {
	s.fleet.await(s.name+" ends", s.hasEnded)
	return s.current.Load().cmd.ProcessState.ExitCode()
}

func (s *server) hasEnded() bool {
	select {
	case <-s.current.Load().ended:
		return true
	default:
		return false
	}
}

// dismiss asks first, so that a worker removes its cgroups.
func (s *server) dismiss() {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGTERM, syscall.SIGKILL} {
		p := s.current.Load()
		if p == nil {
			return
		}
		s.signal(syscall.SIGCONT)
		s.signal(signal)
		select {
		case <-p.ended:
			return
		case <-time.After(10 * time.Second):
		}
	}
}

func (s *server) pid() int { return s.current.Load().cmd.Process.Pid }

// descendants lists the processes below one, each after its parent.
func descendants(root int) []int {
	children := map[string][]int{}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path) // It may have ended.
		if fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:])); len(fields) > 1 {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			children[fields[1]] = append(children[fields[1]], pid)
		}
	}
	all := []int{root}
	for i := 0; i < len(all); i++ {
		all = append(all, children[strconv.Itoa(all[i])]...)
	}
	return slices.Delete(all, 0, 1)
}
