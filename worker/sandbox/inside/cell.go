package inside

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/link"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
)

// An Order is something for a cell's init to do.
type Order struct {
	Do Action
	// Root and Unified are for SetUp.
	Root    *rootfs.Root `json:",omitempty"`
	Unified bool         `json:",omitempty"`
	// Size is for Mount and Resize, in bytes.
	Size int64 `json:",omitempty"`
	// Signal is for Signal.
	Signal unix.Signal `json:",omitempty"`
}

// An Action is a kind of Order.
type Action int

const (
	// SetUp builds the cell. It comes with the doors of the helpers' cgroup, and is answered with
	// the cell's /proc/net/dev and /proc/net/sockstat.
	SetUp Action = iota
	// Mount replaces the scratch folders with empty ones, and is answered with their descriptors.
	// It may come with a disk to put them on, and is then the cell's only one.
	Mount
	// Resize changes the room in the scratch folders.
	Resize
	// Start starts a job cold. It comes with the three standard streams, the control socket, and
	// then the cgroup's folder on v2, or its doors on v1.
	Start
	// Signal sends a signal to every process of the job.
	Signal
	// Sweep kills every process of the job, and waits for those that are left to init.
	Sweep
	// Listen is answered with a socket that listens at ProxyAddress.
	Listen
)

type cell struct {
	worker  *link.Link
	starter *starter
	scratch rootfs.Scratch
	mounted bool
}

func runCell(worker *link.Link) error {
	c := cell{worker: worker}
	return answer(worker, c.obey)
}

func (c *cell) obey(order Order, fds []int) ([]int, error) {
	switch order.Do {
	case SetUp:
		return c.setUp(order, fds)
	case Mount:
		return c.mount(order.Size, fds)
	case Resize:
		return nil, rootfs.ResizeScratch(order.Size)
	case Start:
		return nil, c.starter.start(fds[:3], fds[3], fds[4:])
	case Signal:
		signalAll(order.Signal)
		return nil, nil
	case Sweep:
		signalAll(unix.SIGKILL)
		c.starter.reap(0)
		return nil, nil
	case Listen:
		return listen()
	}
	return nil, fmt.Errorf("unknown order %d", order.Do)
}

func (c *cell) setUp(order Order, helperDoors []int) (_ []int, err error) {
	if err := errors.Join(limitNamespace(), limitQueues()); err != nil {
		return nil, err
	}
	if err := raiseLoopback(); err != nil {
		return nil, fmt.Errorf("raising loopback: %w", err)
	}
	if err := enterRoot(c.worker, order.Root); err != nil {
		return nil, err
	}
	c.scratch = order.Root.Scratch
	// Jobs share init's uid. These keep them from signalling it, and from seeing it in /proc.
	shrugOffSignals()
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, err
	}
	if c.starter, err = newStarter(order.Unified, helperDoors); err != nil {
		return nil, err
	}
	return openAll("/proc/net/dev", "/proc/net/sockstat")
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer link.CloseAll(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func (c *cell) mount(size int64, disk []int) ([]int, error) {
	if c.mounted {
		if err := c.scratch.Unmount(); err != nil {
			return nil, err
		}
	}
	c.mounted = true
	if len(disk) > 0 {
		return c.scratch.MountDisk(disk[0], size)
	}
	return c.scratch.Mount(size)
}

// signalAll reaches every process of this pid namespace but init. It fails only if there is none.
func signalAll(signal unix.Signal) { _ = unix.Kill(-1, signal) }

func openAll(paths ...string) (fds []int, err error) {
	for _, path := range paths {
		fd, openErr := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		fds, err = append(fds, fd), errors.Join(err, openErr)
	}
	return fds, err
}
