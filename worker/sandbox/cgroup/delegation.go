package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// On v2 a group can either hold processes or limit the groups in it. So the processes of the
// worker's own group move down into this one while there are trees beside it.
const residents = "sandq.residents"

var controllers = []string{"cpu", "memory", "pids"}

// vacate lets the groups in dir be limited.
func vacate(dir string) error {
	if err := checkDelegation(dir); err != nil {
		return err
	}
	// The root group is exempt from the rule, and a process may fork while the others move.
	err := enableControllers(dir)
	for try := 0; try < 10 && errors.Is(err, unix.EBUSY); try++ {
		if err := os.Mkdir(dir+"/"+residents, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		moveAll(dir, dir+"/"+residents)
		err = enableControllers(dir)
	}
	return err
}

// reoccupy undoes vacate once the residents' group is the only one left.
func reoccupy(dir string) {
	groups, _ := filepath.Glob(dir + "/*/cgroup.procs")
	if !slices.Equal(groups, []string{dir + "/" + residents + "/cgroup.procs"}) {
		return
	}
	if write(dir, "cgroup.subtree_control", "-"+strings.Join(controllers, " -")) == nil {
		moveAll(dir+"/"+residents, dir)
		_ = unix.Rmdir(dir + "/" + residents)
	}
}

// moveAll passes over a process that it cannot move, which has most likely just ended.
func moveAll(from, to string) {
	pids, _ := os.ReadFile(from + "/cgroup.procs")
	for pid := range strings.FieldsSeq(string(pids)) {
		_ = write(to, "cgroup.procs", pid)
	}
}

func enableControllers(dir string) error {
	return write(dir, "cgroup.subtree_control", "+"+strings.Join(controllers, " +"))
}

// letCellsMove lets a cell's init, whatever its uid, start a process into or across this group.
// It takes a descriptor of the group's folder as well, which no job has.
func letCellsMove(dir string) error {
	return os.Chmod(dir+"/cgroup.procs", 0o666)
}
