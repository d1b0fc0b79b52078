package sandbox

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/cgroup"
	"github.com/sandq-dev/sandq/worker/sandbox/inside"
	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

// A warden is the worker's hold on the process that owns the outer namespaces. That process ends
// when its link closes, however the worker ends, and takes every other with it.
type warden struct {
	ids     *ids
	process *exec.Cmd

	mu   sync.Mutex
	link *link.Link
}

func startWarden() (_ *warden, err error) {
	w := &warden{}
	if w.ids, err = chooseIDs(); err != nil {
		return nil, err
	}
	program, err := copyOfProgram()
	if err != nil {
		return nil, fmt.Errorf("copying this program: %w", err)
	}
	defer func() { _ = program.Close() }()
	var far int
	if w.link, far, err = link.Pair(); err != nil {
		return nil, err
	}
	farEnd := os.NewFile(uintptr(far), "link")
	w.process = &exec.Cmd{
		Path:       "/proc/self/fd/4",
		Args:       []string{string(inside.Warden)},
		Env:        inside.HelperEnv,
		Dir:        "/",
		Stderr:     os.Stderr,
		ExtraFiles: []*os.File{farEnd, program},
		SysProcAttr: &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET |
				unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
			UidMappings:                w.ids.uidMap(),
			GidMappings:                w.ids.gidMap(),
			GidMappingsEnableSetgroups: w.ids.ranged(),
			Credential:                 &syscall.Credential{NoSetGroups: !w.ids.ranged()},
			Setsid:                     true,
		},
	}
	if err := errors.Join(w.process.Start(), farEnd.Close()); err != nil {
		return nil, errors.Join(err, w.link.Close())
	}
	if _, err := w.link.Await(); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

// copyOfProgram gives helpers a sealed copy to run. They may have no right to run the file itself,
// and nothing that they do can reach it.
func copyOfProgram() (*os.File, error) {
	program, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	defer func() { _ = program.Close() }()
	fd, err := unix.MemfdCreate("sandq", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, err
	}
	sealed := os.NewFile(uintptr(fd), "sandq")
	if _, err := io.Copy(sealed, program); err != nil {
		return nil, errors.Join(err, sealed.Close())
	}
	return sealed, seal(fd)
}

func seal(memfd int) error {
	_, err := unix.FcntlInt(uintptr(memfd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	return err
}

// spawn starts a helper, and returns the link to it and its pidfd.
func (w *warden) spawn(request inside.Spawn, stdin, stdout, stderr int) (*link.Link, int, error) {
	near, far, err := link.Pair()
	if err != nil {
		return nil, -1, err
	}
	defer link.CloseAll(far)
	w.mu.Lock()
	defer w.mu.Unlock()
	fds, err := w.link.Call(request, stdin, stdout, stderr, far)
	if err != nil {
		return nil, -1, errors.Join(fmt.Errorf("asking the warden for %s: %w", request.Role, err), near.Close())
	}
	return near, fds[0], nil
}

// insure sees to it that a group which is frozen when the worker dies still dies with it.
func (w *warden) insure(group *cgroup.Group) error {
	freezer, err := group.OpenFreezer()
	if freezer < 0 {
		return err
	}
	defer link.CloseAll(freezer)
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err = w.link.Call(inside.Spawn{}, freezer)
	return err
}

// close returns once every process in the outer namespace is gone.
func (w *warden) close() {
	_ = w.link.Close()
	_ = w.process.Process.Kill()
	_ = w.process.Wait()
}

func hasEnded(pidfd int) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
	return ready > 0
}

// kill ends a helper. It fails only if that has ended already.
func kill(pidfd int) { _ = unix.PidfdSendSignal(pidfd, unix.SIGKILL, nil, 0) }
