package inside

import (
	"errors"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/link"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
	"github.com/sandq-dev/sandq/worker/sandbox/seccomp"
)

// A Launch asks a launcher to become a fork server, which keeps the link. It is not answered.
type Launch struct {
	Root    rootfs.Root
	Command Command
	// Files go in the job's folder, by name.
	Files map[string]string
}

// serverScratch is room for the caches that libraries write when they are first imported.
const serverScratch = 64 << 20

// runLauncher starts the server in the surroundings that a job has, so that what the server
// learns of them is true for its children.
func runLauncher(worker *link.Link) error {
	var launch Launch
	if _, err := worker.Receive(&launch); err != nil {
		return err
	}
	if err := enterRoot(worker, &launch.Root); err != nil {
		return err
	}
	_, err := launch.Root.Scratch.Mount(serverScratch) // The exec closes the descriptors.
	err = errors.Join(err, os.Chdir(rootfs.JobFolder))
	for name, text := range launch.Files {
		err = errors.Join(err, os.WriteFile(name, []byte(text), 0o644))
	}
	runtime.LockOSThread()
	_, keepErr := unix.FcntlInt(linkFD, unix.F_SETFD, 0)
	if err := errors.Join(err, keepErr, limitQueues(), seccomp.Install()); err != nil {
		return err
	}
	defer runtime.KeepAlive(worker)
	return syscall.Exec(launch.Command.Args[0], launch.Command.Args, launch.Command.Env)
}
