package inside

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

// freezers are the warden's descriptors of cgroup v1's freezer.state files, by inode. Not even
// SIGKILL ends a process that is frozen there, so if the worker dies the warden has to thaw them.
type freezers map[uint64]int

// obey takes a request with no Role for a freezer to hold, and passes any other on to spawn.
func (held freezers) obey(request Spawn, fds []int) ([]int, error) {
	if request.Role != "" {
		return spawn(request, fds)
	}
	var info unix.Stat_t
	if err := unix.Fstat(fds[0], &info); err != nil {
		return nil, err
	}
	for inode, fd := range held {
		if _, err := unix.Pread(fd, make([]byte, 1), 0); inode == info.Ino || errors.Is(err, unix.ENODEV) { // Its group is gone.
			link.CloseAll(fd)
			delete(held, inode)
		}
	}
	fd, err := keep(fds[0])
	if err == nil {
		held[info.Ino] = fd
	}
	return nil, err
}

func (held freezers) thaw() {
	for _, fd := range held {
		_, _ = unix.Pwrite(fd, []byte("THAWED"), 0) // It fails only if its group is gone.
	}
}
