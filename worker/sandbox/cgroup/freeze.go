package cgroup

import (
	"bytes"
	"context"
	"errors"
	"os"
	"time"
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

// Frozen calls still while every process of the group stands between two system calls, or sleeps
// in one. The group was made freezable.
func (g *Group) Frozen(ctx context.Context, still func() error) (err error) {
	f, dir := freezerV1, g.place.freezer
	if g.place.unified {
		f, dir = freezerV2, g.place.memory
	}
	defer func() { err = errors.Join(err, write(dir, f.control, f.off)) }()
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		// v1 can miss a process that was just falling asleep, until it is asked again.
		if err := write(dir, f.control, f.on); err != nil {
			return err
		}
		state, err := os.ReadFile(dir + "/" + f.state)
		if err != nil {
			return err
		}
		if bytes.Contains(state, []byte(f.frozen)) {
			return still()
		}
	}
	return ctx.Err()
}

// thaw lets a process die that a crashed worker left frozen: on v1 not even SIGKILL ends one.
// Most groups have no freezer.
func thaw(dir string) { _ = write(dir, freezerV1.control, freezerV1.off) }
