package cgroup

import (
	"errors"
	"io/fs"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/link"
)

const (
	cpuPeriod = 100 * time.Millisecond
	// A group that a job left less than this in serves the next one. More would show in its peak.
	negligibleBytes = 1 << 20
)

// Limits are what a group's processes may use together.
type Limits struct {
	MemoryBytes int64
	Processes   int
	CPUs        int
}

// Usage is what a job has used so far.
type Usage struct {
	CPU time.Duration
	// PeakMemoryBytes is 0 on v2 before Linux 5.19, which does not keep it.
	PeakMemoryBytes int64
	// Processes is how many are alive, or not yet waited for.
	Processes int
	// ForkRefused tells that the job ran into its limit on processes.
	ForkRefused bool
	// OutOfMemory tells that a process was killed at the group's own limit.
	OutOfMemory bool
	// Evicted tells that a process was killed because the host was short of memory.
	Evicted bool
}

// A Group limits and measures one job at a time.
type Group struct {
	// Doors are files to write "0" to, all of them, by which a single-threaded process enters.
	Doors []int
	// Dir is the group's folder, for clone3 to start a process in. It serves on v2 only.
	Dir int

	tree      *Tree
	place     place
	limits    Limits
	cpuBefore time.Duration
	// These are the counts at the last Mark.
	killsBefore, hitsBefore, refusalsBefore int64
	owned                                   []int

	cpu, memory, peak, kills, hits, processes, refusals gauge
}

// NewGroup makes a group with no limits yet.
func (t *Tree) NewGroup(freezable bool) (*Group, error) {
	g := &Group{tree: t, place: t.root.freezable(freezable).child("job-" + strconv.FormatInt(t.groups.Add(1), 10))}
	if err := g.create(); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// Successor makes a new group with the same limits.
func (g *Group) Successor() (*Group, error) {
	next, err := g.tree.NewGroup(g.place.freezer != "")
	if err != nil {
		return nil, err
	}
	if err := next.Limit(g.limits); err != nil {
		return nil, errors.Join(err, next.Close())
	}
	return next, nil
}

func (g *Group) create() (err error) {
	p := g.place
	if err := p.mkdir(0o755); err != nil {
		return err
	}
	if g.Doors, err = p.doors(); err != nil {
		return err
	}
	own := func(dir, name string, mode int) int {
		fd, openErr := open(dir, name, mode)
		if err = errors.Join(err, openErr); openErr == nil {
			g.owned = append(g.owned, fd)
		}
		return fd
	}
	watch := func(dir, name, key string) gauge { return gauge{own(dir, name, unix.O_RDONLY), key} }
	g.Dir = own(p.memory, ".", unix.O_RDONLY)
	g.processes, g.refusals = watch(p.pids, "pids.current", ""), watch(p.pids, "pids.events", "max")
	if !p.unified {
		g.cpu, g.memory = watch(p.cpuacct, "cpuacct.usage", ""), watch(p.memory, "memory.usage_in_bytes", "")
		g.kills = watch(p.memory, "memory.oom_control", "oom_kill")
		g.peak = gauge{own(p.memory, "memory.max_usage_in_bytes", unix.O_RDWR), ""}
		return errors.Join(err, write(p.memory, "memory.swappiness", "0"))
	}
	g.cpu, g.memory = watch(p.cpu, "cpu.stat", "usage_usec"), watch(p.memory, "memory.current", "")
	g.kills = watch(p.memory, "memory.events", "oom_kill")
	g.hits = gauge{g.kills.fd, "oom"}
	g.peak = noGauge
	var info unix.Stat_t
	if unix.Fstatat(g.Dir, "memory.peak", &info, 0) == nil {
		mode := unix.O_RDONLY
		if info.Mode&unix.S_IWUSR != 0 { // Since Linux 6.12 it can be reset.
			mode = unix.O_RDWR
		}
		g.peak = gauge{own(p.memory, "memory.peak", mode), ""}
	}
	return errors.Join(err, letCellsMove(p.memory), ifCounted(write(p.memory, "memory.swap.max", "0")))
}

// Limit sets the limits that differ from those in force.
func (g *Group) Limit(limits Limits) (err error) {
	p, before := g.place, g.limits
	g.limits = limits
	if limits.Processes != before.Processes {
		err = write(p.pids, "pids.max", strconv.Itoa(limits.Processes))
	}
	if limits.CPUs != before.CPUs {
		// The period is the kernel's default in both versions.
		quota, name := strconv.FormatInt(int64(limits.CPUs)*cpuPeriod.Microseconds(), 10), "cpu.cfs_quota_us"
		if p.unified {
			name = "cpu.max"
		}
		err = errors.Join(err, write(p.cpu, name, quota))
	}
	if limits.MemoryBytes == before.MemoryBytes {
		return err
	}
	size := strconv.FormatInt(limits.MemoryBytes, 10)
	if p.unified {
		return errors.Join(err, write(p.memory, "memory.max", size))
	}
	// The limit with swap may at no moment be below the one without.
	const withSwap = "memory.memsw.limit_in_bytes"
	return errors.Join(err,
		ifCounted(write(p.memory, withSwap, "-1")),
		write(p.memory, "memory.limit_in_bytes", size),
		ifCounted(write(p.memory, withSwap, size)),
		// v1 counts TCP's buffers apart, and only once they have a limit.
		ifCounted(write(p.memory, "memory.kmem.tcp.limit_in_bytes", size)))
}

// WithVisitor has room for one more thread during a call: the one that forks the job on v1.
func (g *Group) WithVisitor(visit func() error) error {
	limits, roomier := g.limits, g.limits
	roomier.Processes++
	if err := g.Limit(roomier); err != nil {
		return err
	}
	return errors.Join(visit(), g.Limit(limits))
}

// ifCounted forgives a limit's absence from a kernel that does not count the thing.
func ifCounted(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Usage reads the group's counters.
func (g *Group) Usage() (Usage, error) {
	var r reader
	usage := Usage{
		CPU:             g.totalCPU(&r) - g.cpuBefore,
		PeakMemoryBytes: r.read(g.peak),
		Processes:       int(r.read(g.processes)),
		ForkRefused:     r.read(g.refusals) > g.refusalsBefore,
	}
	if r.read(g.kills) > g.killsBefore {
		if g.place.unified {
			usage.OutOfMemory = r.read(g.hits) > g.hitsBefore
		} else {
			// v1 does not say whose limit a kill was for. No charge that kills is this large.
			usage.OutOfMemory = usage.PeakMemoryBytes > g.limits.MemoryBytes-negligibleBytes
		}
		usage.Evicted = !usage.OutOfMemory
	}
	return usage, r.err
}

// Memory is what the job holds now, less the pages of files that the kernel can write out or read again.
func (g *Group) Memory() (int64, error) {
	stat, err := open(g.place.memory, "memory.stat", unix.O_RDONLY)
	if err != nil {
		return 0, err
	}
	defer link.CloseAll(stat)
	var r reader
	held := r.read(g.memory) - r.read(gauge{stat, "active_file"}) - r.read(gauge{stat, "inactive_file"})
	return max(held, 0), r.err
}

func (g *Group) totalCPU(r *reader) time.Duration {
	if g.place.unified {
		return time.Duration(r.read(g.cpu)) * time.Microsecond
	}
	return time.Duration(r.read(g.cpu))
}

// Mark has Usage count from now on. On v2 before Linux 6.12 the peak stays.
func (g *Group) Mark() error {
	var r reader
	g.cpuBefore, g.killsBefore, g.refusalsBefore = g.totalCPU(&r), r.read(g.kills), r.read(g.refusals)
	if g.place.unified {
		g.hitsBefore = r.read(g.hits)
	}
	_, _ = unix.Pwrite(g.peak.fd, []byte("0"), 0)
	return r.err
}

// Reset makes the counters start over, and tells whether the group is then as good as new.
// Making and removing groups costs a short job as much as running it.
func (g *Group) Reset() bool {
	var r reader
	g.cpuBefore = g.totalCPU(&r)
	if r.read(g.processes)+r.read(g.refusals)+r.read(g.kills) > 0 || r.read(g.memory) > negligibleBytes {
		return false
	}
	if g.place.unified && r.read(g.hits) > 0 {
		return false
	}
	_, err := unix.Pwrite(g.peak.fd, []byte("0"), 0)
	return r.err == nil && err == nil
}

// Close removes the group. Its processes have all been killed.
func (g *Group) Close() (err error) {
	link.CloseAll(g.Doors...)
	link.CloseAll(g.owned...)
	for _, dir := range g.place.dirs() {
		err = errors.Join(err, remove(dir, exitPatience))
	}
	return err
}
