package inside

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
	"github.com/sandq-dev/sandq/worker/sandbox/seccomp"
)

// A starter starts a cell's cold jobs, and waits for them and for every orphan.
type starter struct {
	unified     bool
	helperDoors []int
	// confined runs functions on the one thread that has the seccomp filter, for jobs to inherit:
	// installing it for each would double a short job's cost.
	confined chan func()

	mu      sync.Mutex
	pid     int
	control *os.File
}

func newStarter(unified bool, helperDoors []int) (*starter, error) {
	s := &starter{unified: unified, confined: make(chan func())}
	for _, door := range helperDoors {
		kept, err := keep(door)
		if err != nil {
			return nil, err
		}
		s.helperDoors = append(s.helperDoors, kept)
	}
	go func() {
		runtime.LockOSThread()
		for f := range s.confined {
			f()
		}
	}()
	onChildExit(func() { s.reap(unix.WNOHANG) })
	return s, s.onConfinedThread(confineThread)
}

func keep(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

func (s *starter) onConfinedThread(f func() error) error {
	done := make(chan error)
	s.confined <- func() { done <- f() }
	return <-done
}

// confineThread leaves the thread what it needs to make a job's namespaces, and nothing that
// would outlast an exec: emptying the inheritable capabilities empties the ambient ones.
func confineThread() error {
	kept := [2]unix.CapUserData{{Effective: 1 << unix.CAP_SYS_ADMIN, Permitted: 1 << unix.CAP_SYS_ADMIN}}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &kept[0]); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	return errors.Join(unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil), seccomp.Install())
}

func (s *starter) start(streams []int, controlFD int, cgroup []int) error {
	kept, err := keep(controlFD)
	if err != nil {
		return err
	}
	control := os.NewFile(uintptr(kept), "control")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.control = control
	encoded, err := io.ReadAll(control)
	if err != nil {
		return err
	}
	command, err := decodeCommand(encoded)
	if err != nil {
		return err
	}
	return s.onConfinedThread(func() error { return s.fork(command, streams, cgroup) })
}

func (s *starter) fork(command Command, streams, cgroup []int) (err error) {
	// Made by the clone itself, a cgroup namespace would have init's group for its root, not the job's.
	attributes := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWIPC, Unshareflags: unix.CLONE_NEWCGROUP, Setpgid: true}
	if s.unified {
		attributes.UseCgroupFD, attributes.CgroupFD = true, cgroup[0]
	} else {
		// On v1 a child is born into its parent thread's groups, so this thread visits the job's.
		defer func() { err = errors.Join(err, enter(s.helperDoors)) }()
		if err := enter(cgroup); err != nil {
			return err
		}
	}
	process := &syscall.ProcAttr{Dir: rootfs.JobFolder, Env: command.Env, Files: pointers(streams), Sys: attributes}
	s.pid, err = syscall.ForkExec(command.Args[0], command.Args, process)
	// A child of the worker's holds what the worker was writing as it forked, until it execs.
	for tries := 0; errors.Is(err, unix.ETXTBSY) && tries < 1000; tries++ {
		time.Sleep(5 * time.Millisecond)
		s.pid, err = syscall.ForkExec(command.Args[0], command.Args, process)
	}
	if err == nil {
		return nil
	}
	if status := unrunnable(command.Args[0], err); status != 0 {
		_, _ = unix.Write(streams[2], fmt.Appendf(nil, "%s: %v\n", command.Args[0], err)) // The pipe is empty.
		s.tell(Exit{Status: unix.WaitStatus(status << 8)})
		return nil
	}
	return fmt.Errorf("starting %s: %w", command.Args[0], err)
}

// unrunnable gives the status that a shell would, if a program in the job's own folder is to blame
// for not starting. Any other failure is the sandbox's.
func unrunnable(program string, err error) int {
	if !strings.HasPrefix(program, rootfs.JobFolder+"/") {
		return 0
	}
	switch errno, _ := errors.AsType[unix.Errno](err); errno {
	case unix.ENOENT, unix.ENOTDIR:
		return 127
	case unix.EACCES, unix.ENOEXEC, unix.ELIBBAD, unix.EISDIR, unix.ELOOP, unix.EIO:
		return 126
	}
	return 0
}

// tell ends the job's control socket. If the worker no longer listens, there is nobody to tell.
func (s *starter) tell(exit Exit) {
	_, _ = s.control.Write(exit.encode())
	_ = s.control.Close()
	s.pid = 0
}

func enter(doors []int) error {
	for _, door := range doors {
		if _, err := unix.Write(door, []byte("0")); err != nil {
			return fmt.Errorf("entering a cgroup: %w", err)
		}
	}
	return nil
}

// reap waits for children until none is left, or with WNOHANG until none has ended.
func (s *starter) reap(options int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		var status unix.WaitStatus
		var usage unix.Rusage
		pid, err := unix.Wait4(-1, &status, options|unix.WALL, &usage)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if pid <= 0 {
			return
		}
		if pid == s.pid {
			s.tell(Exit{status, usage.Maxrss})
		}
	}
}
