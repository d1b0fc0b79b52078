package inside

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Some things are limited not by cgroup but by user, and the kernel counts what a namespace uses
// against the user who made it. Without shares, one job could take all that the host's root may have.

// limitNamespace sets the limits of a cell's user namespace, which no job has the capability to raise.
func limitNamespace() error {
	for name, most := range map[string]string{"max_user_namespaces": "0", "max_inotify_instances": "8", "max_inotify_watches": "2048"} {
		if err := os.WriteFile("/proc/sys/user/"+name, []byte(most), 0); err != nil {
			return fmt.Errorf("limiting the cell's user namespace: %w", err)
		}
	}
	return nil
}

// limitQueues sets limits for jobs to inherit. The warden cannot: a namespace's maker's limits
// bind the sum of all those that it makes.
func limitQueues() error {
	const signals, messageBytes = 1024, 200 << 10
	return errors.Join(limit(unix.RLIMIT_SIGPENDING, signals, signals), limit(unix.RLIMIT_MSGQUEUE, messageBytes, messageBytes))
}
