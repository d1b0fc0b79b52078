package sandbox

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/cgroup"
)

// A Requirement is something that a sandbox needs of its machine.
type Requirement struct {
	Name string
	// Check tries it, and leaves nothing behind. Its error is the one that New would give.
	Check func() (found string, err error)
}

// Requirements can each be checked whether or not the others are met.
var Requirements = []Requirement{
	{"kernel", checkKernel},
	{"cgroups", checkCgroups},
	{"namespaces", checkNamespaces},
	{"seccomp", checkSeccomp},
}

// The oldest kernel is the first with mount_setattr, which makes a whole root read-only.
const oldestMajor, oldestMinor = 5, 12

func checkKernel() (string, error) {
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return "", err
	}
	release := unix.ByteSliceToString(system.Release[:])
	var major, minor int
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err != nil || major < oldestMajor || major == oldestMajor && minor < oldestMinor {
		return "", lack(fmt.Errorf("the kernel, Linux %s, is too old", release), fmt.Sprintf("boot Linux %d.%d or later", oldestMajor, oldestMinor))
	}
	return "Linux " + release, nil
}

func checkCgroups() (string, error) {
	cgroups, err := openCgroups()
	if err != nil {
		return "", err
	}
	return cgroups.String(), cgroups.Close()
}

func openCgroups() (*cgroup.Tree, error) {
	cgroups, err := cgroup.NewTree()
	if err != nil {
		return nil, lack(fmt.Errorf("jobs cannot be limited, because cgroups cannot be made: %w", err), cgroupRemedy(err))
	}
	return cgroups, nil
}

func checkNamespaces() (string, error) {
	w, err := openNamespaces()
	if err != nil {
		return "", err
	}
	w.close()
	if w.ids.ranged() {
		return "each running job has a uid of its own", nil
	}
	return fmt.Sprintf("jobs share your uid, %d", w.ids.uid), nil
}

func openNamespaces() (*warden, error) {
	w, err := startWarden()
	if err != nil {
		return nil, lack(fmt.Errorf("jobs cannot be confined, because namespaces cannot be made: %w", err), namespaceRemedy())
	}
	return w, nil
}

func checkSeccomp() (string, error) {
	action := uint32(unix.SECCOMP_RET_ERRNO)
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, uintptr(unsafe.Pointer(&action))); errno != 0 {
		return "", lack(fmt.Errorf("system calls cannot be filtered: %w", errno),
			"boot a kernel with CONFIG_SECCOMP_FILTER; in a container, allow the seccomp call")
	}
	return "system calls can be filtered", nil
}

// checkFeatures covers the requirements that setting up would miss until the first job.
func checkFeatures() error {
	_, kernelErr := checkKernel()
	_, seccompErr := checkSeccomp()
	return errors.Join(kernelErr, seccompErr)
}
