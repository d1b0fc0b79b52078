package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

// A place is one cgroup: its folder for each controller. On v2 they are all the same folder.
type place struct {
	memory, pids, cpu, cpuacct string
	// freezer is empty on v2, and for a group that need not be frozen: each folder costs every job.
	freezer string
	unified bool
}

// ownPlace finds the group that this process was started in. A machine that has the memory
// controller on v1 counts as v1, whatever else it mounts.
func ownPlace() (place, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return place{}, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return place{}, err
	}
	return locate(string(memberships), mounts)
}

func locate(memberships string, mounts []*mountinfo.Info) (place, error) {
	if len(mounts) == 0 {
		return place{}, ErrNotMounted
	}
	const v2 = "" // It has no controller's name in /proc/self/cgroup.
	paths := map[string]string{}
	for line := range strings.Lines(memberships) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				paths[controller] = fields[2]
			}
		}
	}
	var errs []error
	folder := func(controller string) string {
		for _, mount := range mounts {
			serves := slices.Contains(strings.Split(mount.VFSOptions, ","), controller)
			if controller == v2 {
				serves = mount.FSType == "cgroup2"
			}
			if below, err := filepath.Rel(mount.Root, paths[controller]); serves && err == nil && filepath.IsLocal(below) {
				return filepath.Join(mount.Mountpoint, below)
			}
		}
		errs = append(errs, fmt.Errorf("%s is not mounted", strings.TrimSpace("cgroup "+controller)))
		return ""
	}
	if _, v1 := paths["memory"]; v1 {
		found := place{memory: folder("memory"), pids: folder("pids"), cpu: folder("cpu"), cpuacct: folder("cpuacct"), freezer: folder("freezer")}
		return found, errors.Join(errs...)
	}
	dir := folder(v2)
	if filepath.Base(dir) == residents {
		dir = filepath.Dir(dir)
	}
	return place{dir, dir, dir, dir, "", true}, errors.Join(errs...)
}

func (p place) child(name string) place {
	for _, dir := range []*string{&p.memory, &p.pids, &p.cpu, &p.cpuacct, &p.freezer} {
		if *dir != "" {
			*dir += "/" + name
		}
	}
	return p
}

func (p place) freezable(wanted bool) place {
	if !wanted {
		p.freezer = ""
	}
	return p
}

// dirs lists each folder once: controllers may be mounted together.
func (p place) dirs() []string {
	return slices.Compact(slices.Sorted(slices.Values([]string{p.memory, p.pids, p.cpu, p.cpuacct, cmp.Or(p.freezer, p.memory)})))
}

func (p place) mkdir(mode os.FileMode) error {
	for _, dir := range p.dirs() {
		if err := os.Mkdir(dir, mode); err != nil {
			return err
		}
	}
	return nil
}

func (p place) doors() ([]int, error) {
	// Moving one thread spares v1 a lock that can take milliseconds. v2 moves only processes.
	name := "tasks"
	if p.unified {
		name = "cgroup.procs"
	}
	var fds []int
	for _, dir := range p.dirs() {
		fd, err := open(dir, name, unix.O_WRONLY)
		if err != nil {
			link.CloseAll(fds...)
			return nil, err
		}
		fds = append(fds, fd)
	}
	return fds, nil
}

func open(dir, name string, mode int) (int, error) {
	fd, err := unix.Open(dir+"/"+name, mode|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, fmt.Errorf("opening %s/%s: %w", dir, name, err)
	}
	return fd, nil
}

func write(dir, name, value string) error {
	fd, err := open(dir, name, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer link.CloseAll(fd)
	if _, err := unix.Write(fd, []byte(value)); err != nil {
		return fmt.Errorf("writing %q to %s/%s: %w", value, dir, name, err)
	}
	return nil
}
