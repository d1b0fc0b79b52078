// Package cgroup owns the control groups that limit and measure jobs, on cgroup v1 and v2.
//
// All of them lie in one tree beneath the group that the worker was started in:
//
//	sandq-RANDOM/helpers   the warden, every cell's init and the fork servers
//	sandq-RANDOM/job-N     one job at a time
package cgroup

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	treePrefix = "sandq-"
	helpers    = "helpers"
	// exitPatience is how long killed processes may take to leave a group.
	exitPatience = 10 * time.Second
)

// A Tree is a worker's own cgroups.
type Tree struct {
	own  place
	root place
	// locks are held on the root for as long as the tree is in use, which tells it from one that
	// a crashed worker left.
	locks  []*os.File
	groups atomic.Int64
}

// NewTree makes a tree, and removes those that earlier workers left.
func NewTree() (*Tree, error) {
	own, err := ownPlace()
	if err != nil {
		return nil, err
	}
	t := &Tree{own: own, root: own.child(treePrefix + rand.Text()[:10])}
	if err := t.changing(t.create); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *Tree) create() (err error) {
	t.sweep()
	if t.own.unified {
		if err := vacate(t.own.memory); err != nil {
			return err
		}
	}
	// Nobody else may find a way in: a few files below are open to all, for cells to use.
	if err := t.root.mkdir(0o700); err != nil {
		return err
	}
	if t.locks, err = t.root.lock(); err != nil {
		return err
	}
	if t.root.unified {
		err = errors.Join(enableControllers(t.root.memory), letCellsMove(t.root.memory))
	}
	return errors.Join(err, t.root.child(helpers).mkdir(0o755))
}

// changing keeps workers that share a parent group from sweeping a tree that is being made.
func (t *Tree) changing(change func() error) error {
	locks, err := t.own.lock()
	if err != nil {
		return err
	}
	return errors.Join(change(), unlock(locks))
}

// sweep removes every tree that no worker holds. One that it may not touch is somebody else's.
func (t *Tree) sweep() {
	// The freezer comes first, because what is frozen there also keeps the other groups in use.
	for _, parent := range append([]string{cmp.Or(t.own.freezer, t.own.memory)}, t.own.dirs()...) {
		trees, _ := filepath.Glob(filepath.Join(parent, treePrefix+"??????????"))
		for _, tree := range trees {
			if held, err := lock(tree, unix.LOCK_EX|unix.LOCK_NB); err == nil {
				_ = removeAll(tree, time.Second)
				_ = held.Close()
			}
		}
	}
}

// AdoptHelper moves a process into the helpers' group.
func (t *Tree) AdoptHelper(pid int) error {
	var err error
	for _, dir := range t.root.child(helpers).dirs() {
		err = errors.Join(err, write(dir, "cgroup.procs", strconv.Itoa(pid)))
	}
	return err
}

// HelperDoors opens the files by which a thread returns to the helpers' group: see Group.Doors.
func (t *Tree) HelperDoors(freezable bool) ([]int, error) {
	return t.root.freezable(freezable).child(helpers).doors()
}

// Unified tells whether this is cgroup v2.
func (t *Tree) Unified() bool { return t.own.unified }

// String tells the version, and where the tree is.
func (t *Tree) String() string {
	if t.own.unified {
		return "v2, beneath " + t.own.memory
	}
	return "v1, beneath " + strings.Join(t.own.dirs(), ", ")
}

// Close removes the tree. Its processes have all been killed.
func (t *Tree) Close() error {
	return t.changing(func() (err error) {
		for _, dir := range t.root.dirs() {
			err = errors.Join(err, removeAll(dir, exitPatience))
		}
		err = errors.Join(err, unlock(t.locks))
		if t.own.unified {
			reoccupy(t.own.memory)
		}
		return err
	})
}

func (p place) lock() ([]*os.File, error) {
	var locks []*os.File
	for _, dir := range p.dirs() {
		held, err := lock(dir, unix.LOCK_EX)
		if err != nil {
			return nil, errors.Join(err, unlock(locks))
		}
		locks = append(locks, held)
	}
	return locks, nil
}

func lock(dir string, how int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func unlock(locks []*os.File) (err error) {
	for _, held := range locks {
		err = errors.Join(err, held.Close())
	}
	return err
}

// removeAll removes a group and those in it.
func removeAll(dir string, patience time.Duration) error {
	thaw(dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			_ = removeAll(filepath.Join(dir, entry.Name()), patience) // If this fails, so does the next.
		}
	}
	return remove(dir, patience)
}

func remove(dir string, patience time.Duration) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		err := unix.Rmdir(dir)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return fmt.Errorf("removing cgroup %s: %w", dir, err)
		}
	}
}
