package sandbox

import (
	"errors"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A watcher lets one goroutine wait for several descriptors without holding a thread. It is an
// epoll instance within Go's own, and forgets a descriptor when that is closed.
type watcher struct {
	fd   int
	file *os.File
	conn syscall.RawConn
}

func newWatcher() (*watcher, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(fd, true)
	w := &watcher{fd: fd, file: os.NewFile(uintptr(fd), "watcher")}
	conn, connErr := w.file.SyscallConn()
	w.conn = conn
	// A deadline can be set only on a file that Go's poller took.
	return w, errors.Join(err, connErr, w.file.SetReadDeadline(time.Time{}))
}

func (w *watcher) add(fds ...int) (err error) {
	for _, fd := range fds {
		err = errors.Join(err, unix.EpollCtl(w.fd, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN}))
	}
	return err
}

// wakeAt ends the current or next wait at a time. Any goroutine may call it.
func (w *watcher) wakeAt(deadline time.Time) { _ = w.file.SetReadDeadline(deadline) }

// wait calls done now and whenever there is more to read, and tells whether it came true in time.
func (w *watcher) wait(done func() bool) bool {
	return w.conn.Read(func(uintptr) bool { return done() }) == nil || done()
}

func (w *watcher) close() { _ = w.file.Close() }
