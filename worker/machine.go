//go:build linux

package worker

import (
	"fmt"
	"os"
	"path"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The worker, its warm interpreters and the system keep an eighth of the memory, and at least this.
const minReserveMB = 512

// A machine is what this process may use.
type machine struct {
	cpus     int
	memoryMB int
}

// measureMachine takes the least of what the machine has and what each cgroup above allows.
func measureMachine() (machine, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return machine{}, fmt.Errorf("measuring memory: %w", err)
	}
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return machine{}, fmt.Errorf("finding the worker's cgroup: %w", err)
	}
	m := machine{cpus: runtime.NumCPU(), memoryMB: int(info.Totalram * uint64(info.Unit) >> 20)}
	return m.within("/sys/fs/cgroup", string(membership)), nil
}

// within lowers m to the limits of the cgroups, of either version, that membership lists.
func (m machine) within(root, membership string) machine {
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		for group := path.Clean("/" + fields[len(fields)-1]); len(fields) == 3; group = path.Dir(group) {
			dir := path.Join(root, fields[1], group)
			if bytes := limits(dir, "memory.max", "memory.limit_in_bytes"); len(bytes) > 0 {
				m.memoryMB = min(m.memoryMB, bytes[0]>>20)
			}
			if quota := limits(dir, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"); len(quota) == 2 {
				m.cpus = min(m.cpus, max(1, quota[0]/quota[1]))
			}
			if group == "/" {
				break
			}
		}
	}
	return m
}

// limits reads the positive numbers in some files. A missing file, "max" and -1 all mean no limit.
func limits(dir string, names ...string) (numbers []int) {
	for _, name := range names {
		text, _ := os.ReadFile(path.Join(dir, name))
		for field := range strings.FieldsSeq(string(text)) {
			if n, err := strconv.Atoi(field); err == nil && n > 0 {
				numbers = append(numbers, n)
			}
		}
	}
	return numbers
}

// jobMemoryMB is the share that is safe to promise to jobs.
func (m machine) jobMemoryMB() int {
	return max(m.memoryMB-max(minReserveMB, m.memoryMB/8), m.memoryMB/2)
}
