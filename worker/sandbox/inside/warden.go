package inside

import (
	"errors"
	"fmt"
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

// JobID is the uid and gid that every job sees as its own.
const JobID = 1000

// Hostname is the name that every job sees for its machine.
const Hostname = "sandbox"

// A Spawn asks the warden for a helper. It comes with the helper's three standard streams and its
// link, and is answered with a pidfd. One with no Role comes with a freezer instead: see freezers.
type Spawn struct {
	Role Role
	// ID is the uid and gid, in the outer namespace, that a cell's JobID stands for.
	ID int
}

func runWarden(worker *link.Link) error {
	if err := worker.Reply(nil, setUpWarden()); err != nil {
		return err
	}
	onChildExit(func() {
		for pid := 1; pid > 0; {
			pid, _ = unix.Wait4(-1, nil, unix.WNOHANG|unix.WALL, nil)
		}
	})
	held := freezers{}
	defer held.thaw()
	return answer(worker, held.obey)
}

// setUpWarden settles what every job inherits, so that none depends on how the worker was started.
func setUpWarden() error {
	defaultSignals()
	unix.Umask(0o022)
	// Whatever else the worker was left by its own parent, no helper inherits.
	if err := unix.CloseRange(linkFD, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("closing descriptors: %w", err)
	}
	// Writing a cell's id maps takes a /proc of this pid namespace.
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return fmt.Errorf("mounting /proc: %w", err)
	}
	return errors.Join(
		unix.Sethostname([]byte(Hostname)),
		unix.Setdomainname([]byte("(none)")),
		// A host that is short of memory should kill a job, which is retried, before a database.
		os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0),
		limit(unix.RLIMIT_STACK, 8<<20, unix.RLIM_INFINITY),
		limit(unix.RLIMIT_NOFILE, 16384, 16384),
		// 1, unlike 0, also keeps a dump from a host's crash handler.
		limit(unix.RLIMIT_CORE, 1, 1),
	)
}

// limit sets a resource limit, as far as the one in force allows.
func limit(resource int, soft, hard uint64) error {
	var now unix.Rlimit
	if err := unix.Getrlimit(resource, &now); err != nil {
		return err
	}
	return unix.Setrlimit(resource, &unix.Rlimit{Cur: min(soft, now.Max), Max: min(hard, now.Max)})
}

func spawn(request Spawn, fds []int) ([]int, error) {
	pidfd := -1
	attributes := &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS, PidFD: &pidfd}
	if request.Role == Cell {
		ids := []syscall.SysProcIDMap{{ContainerID: JobID, HostID: request.ID, Size: 1}}
		attributes.Cloneflags |= unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET
		attributes.UidMappings, attributes.GidMappings = ids, ids
		attributes.Credential = &syscall.Credential{Uid: JobID, Gid: JobID, NoSetGroups: true}
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_SYS_RESOURCE}
	}
	_, err := syscall.ForkExec("/proc/self/exe", []string{string(request.Role)}, &syscall.ProcAttr{
		Env:   HelperEnv,
		Files: pointers(fds),
		Sys:   attributes,
	})
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", request.Role, err)
	}
	return []int{pidfd}, nil
}

// HelperEnv is the whole environment of a helper. By default each would gather 4 MiB of garbage.
var HelperEnv = []string{"GOMAXPROCS=2", "GOGC=25"}

func pointers(fds []int) []uintptr {
	converted := make([]uintptr, len(fds))
	for i, fd := range fds {
		converted[i] = uintptr(fd)
	}
	return converted
}
