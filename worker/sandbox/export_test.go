package sandbox

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Age makes the forker's server due to be replaced, once any replacement that is under way is done.
func (f *Forker) Age() {
	f.replacements.Wait()
	f.slots[0].mu.Lock()
	defer f.slots[0].mu.Unlock()
	f.slots[0].server.forks = serverForks
}

// AwaitFormer returns once the server before the present one has ended.
func (f *Forker) AwaitFormer() error {
	for {
		_, err := unix.Poll([]unix.PollFd{{Fd: int32(f.slots[0].former.pidfd), Events: unix.POLLIN}}, -1)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
