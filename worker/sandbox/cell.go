package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/cgroup"
	"github.com/sandq-dev/sandq/worker/sandbox/inside"
	"github.com/sandq-dev/sandq/worker/sandbox/link"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
)

// A cell is a long-lived set of namespaces that runs one tenant's jobs, one at a time.
type cell struct {
	sandbox *Sandbox
	tenant  string
	root    *rootfs.Root
	kept    rootfs.Scratch
	// resident says that its jobs are.
	resident bool
	// number is the cell's own. id is its uid in the outer namespace, which cells may share.
	number, id int

	init  *link.Link
	pidfd int
	// network holds /proc/net/dev and /proc/net/sockstat, and quiet what they said when new.
	network []int
	quiet   []byte

	scratch scratch
	group   *cgroup.Group
	watcher *watcher
	seat    *seat
}

func newCell(s *Sandbox, job *Job) (_ *cell, err error) {
	c := &cell{sandbox: s, tenant: job.Tenant, root: job.Root, kept: job.Kept.Folders, resident: job.Host != nil, number: int(s.built.Add(1) - 1)}
	c.scratch.cell = c
	if c.id, err = s.warden.ids.take(); err != nil {
		return nil, err
	}
	if err := c.build(); err != nil {
		c.close()
		return nil, fmt.Errorf("building a cell: %w", err)
	}
	return c, nil
}

func (c *cell) build() (err error) {
	s := c.sandbox
	null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer link.CloseAll(null)
	if c.init, c.pidfd, err = s.warden.spawn(inside.Spawn{Role: inside.Cell, ID: c.id}, null, null, unix.Stderr); err != nil {
		return err
	}
	root, freezable := *c.root, len(c.kept) > 0 || c.resident
	root.Scratch = c.kept
	doors, err := s.cgroups.HelperDoors(freezable)
	if err != nil {
		return err
	}
	defer link.CloseAll(doors...)
	if err := c.init.Send(inside.Order{Do: inside.SetUp, Root: &root, Unified: s.cgroups.Unified()}, doors...); err != nil {
		return err
	}
	if err := inside.OpenSources(c.init, &root); err != nil {
		return err
	}
	if c.network, err = c.init.Await(); err != nil {
		return err
	}
	if c.quiet, err = c.networkState(); err != nil {
		return err
	}
	if c.watcher, err = newWatcher(); err != nil {
		return err
	}
	c.group, err = s.cgroups.NewGroup(freezable)
	return err
}

// networkState gives loopback's packet counts, and how many sockets are open.
func (c *cell) networkState() ([]byte, error) {
	state := make([]byte, 4096)
	devices, devicesErr := unix.Pread(c.network[0], state[:3072], 0)
	sockets, socketsErr := unix.Pread(c.network[1], state[3072:], 0)
	if err := errors.Join(devicesErr, socketsErr); err != nil {
		return nil, err
	}
	// The other lines count the whole host's.
	inUse, _, _ := bytes.Cut(state[3072:][:sockets], []byte("\n"))
	return append(state[:devices], inUse...), nil
}

func (c *cell) order(order inside.Order) error {
	_, err := c.init.Call(order)
	return err
}

func (c *cell) run(ctx context.Context, job *Job) (*Result, error) {
	if err := c.ready(job); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	if err := errors.Join(c.scratch.fill(job.Files), c.seat.feed(job.Stdin)); err != nil {
		return nil, fmt.Errorf("giving the job its input: %w", err)
	}
	if err := c.scratch.fillKept(job.Kept.Fill); err != nil {
		return nil, fmt.Errorf("filling the job's folders: %w", err)
	}
	stopServing, err := c.serve(job.Serve)
	if err != nil {
		return nil, fmt.Errorf("%w: opening the way to its proxy: %w", ErrNotStarted, err)
	}
	result, err := (&attempt{cell: c, job: job}).run(ctx)
	stopServing()
	if err == nil {
		err = c.scratch.withKept(job.Kept.Collect)
	}
	if err != nil || job.Collect == nil {
		return result, err
	}
	return result, job.Collect(&Folder{&c.scratch})
}

// ready makes up whatever the cell was not prepared with.
func (c *cell) ready(job *Job) error {
	if c.seat != nil && c.seat.forker != nil && hasEnded(c.seat.server) {
		return errors.New("the fork server died")
	}
	if c.seat != nil && c.seat.forker != job.Forker {
		if err := c.vacate(); err != nil {
			return err
		}
	}
	if err := errors.Join(c.scratch.makeRoom(job), c.group.Limit(job.Limits.Limits)); err != nil {
		return err
	}
	if c.seat == nil {
		return c.prepare(job.Forker, false)
	}
	return nil
}

// renew scrubs the cell after a job, and prepares it for another of the same kind.
func (c *cell) renew(atLeisure bool) error {
	forker := c.seat.forker
	c.seat.close()
	c.seat = nil
	// Used ports and sockets in flight outlast their processes.
	if state, err := c.networkState(); err != nil || !bytes.Equal(state, c.quiet) {
		return errors.Join(errors.New("the job used its network"), err)
	}
	if err := errors.Join(c.scratch.empty(), c.renewGroup()); err != nil {
		return err
	}
	return c.prepare(forker, atLeisure)
}

func (c *cell) renewGroup() error {
	if c.group.Reset() {
		return nil
	}
	used := c.group
	group, err := used.Successor()
	if err != nil {
		return err
	}
	c.group = group
	return used.Close()
}

// vacate dismisses a child that was forked for a job that did not come.
func (c *cell) vacate() error {
	err := c.seat.dismiss(c.watcher)
	c.seat.close()
	c.seat = nil
	return errors.Join(err, c.renewGroup())
}

// close ends the cell, and whatever still runs in it.
func (c *cell) close() {
	if c.init != nil {
		kill(c.pidfd)
		_ = c.init.Close()
		link.CloseAll(append(c.network, c.pidfd)...)
	}
	if c.seat != nil {
		c.seat.close()
	}
	if c.watcher != nil {
		c.watcher.close()
	}
	c.scratch.close()
	if c.group != nil {
		_ = c.group.Close() // One that will not go now goes with the tree.
	}
	c.sandbox.warden.ids.release(c.id)
}
