package cgroup

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A freezer is how one version of cgroups stops a group's processes without their knowing.
type freezer struct {
	control, on, off string
	// state is a file that holds frozen once they have all stopped.
	state, frozen string
}

var (
	freezerV1 = freezer{"freezer.state", "FROZEN", "THAWED", "freezer.state", "FROZEN"}
	freezerV2 = freezer{"cgroup.freeze", "1", "0", "cgroup.events", "frozen 1"}
)

func (g *Group) freezer() (f freezer, dir string) {
	if g.place.unified {
		return freezerV2, g.place.memory
	}
	return freezerV1, g.place.freezer
}

// Freeze returns once every process of the group stands between two system calls, or sleeps in
// one. The group was made freezable. Even if it fails, the group has to be thawed.
func (g *Group) Freeze(ctx context.Context) error {
	f, dir := g.freezer()
	for pause := 20 * time.Microsecond; ctx.Err() == nil; pause = min(2*pause, time.Millisecond) {
		// v1 can miss a process that was just falling asleep, until it is asked again.
		if err := write(dir, f.control, f.on); err != nil {
			return err
		}
		state, err := os.ReadFile(dir + "/" + f.state)
		if err != nil || bytes.Contains(state, []byte(f.frozen)) {
			return err
		}
		// Go's own sleep takes a millisecond at the least, which is longer than a session's short call.
		span := unix.NsecToTimespec(pause.Nanoseconds())
		_ = unix.Nanosleep(&span, nil)
	}
	return ctx.Err()
}

// Thaw undoes Freeze.
func (g *Group) Thaw() error {
	f, dir := g.freezer()
	return write(dir, f.control, f.off)
}

// OpenFreezer opens the file by which another process can thaw the group. It gives -1 on v2, where
// a frozen process can be killed.
func (g *Group) OpenFreezer() (int, error) {
	if g.place.unified {
		return -1, nil
	}
	return open(g.place.freezer, freezerV1.control, unix.O_RDWR)
}

// Frozen calls still between Freeze and Thaw.
func (g *Group) Frozen(ctx context.Context, still func() error) (err error) {
	if err = g.Freeze(ctx); err == nil {
		err = still()
	}
	return errors.Join(err, g.Thaw())
}

// Members lists the group's processes. While it is frozen, no number passes to another.
func (g *Group) Members() (pids []int, err error) {
	list, err := os.ReadFile(g.place.pids + "/cgroup.procs")
	for word := range bytes.FieldsSeq(list) {
		if pid, _ := strconv.Atoi(string(word)); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// thaw lets a process die that a crashed worker left frozen: on v1 not even SIGKILL ends one.
// Most groups have no freezer.
func thaw(dir string) { _ = write(dir, freezerV1.control, freezerV1.off) }
