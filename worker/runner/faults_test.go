package runner_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runner"
)

const (
	wardenCommand = "sandq-warden"
	cellCommand   = "sandq-cell"
	pythonCommand = "/usr/bin/python3\x00main.py"
)

// newRunner gives a runner to break, and the pid of its warden. Its test is not parallel.
func newRunner(t *testing.T) (*runner.Runner, int) {
	t.Helper()
	before := findProcesses(os.Getpid(), wardenCommand)
	r, err := runner.New(config)
	require.NoError(t, err)
	after := slices.DeleteFunc(findProcesses(os.Getpid(), wardenCommand), func(pid int) bool { return slices.Contains(before, pid) })
	require.Len(t, after, 1)
	return r, after[0]
}

// killAll returns once the processes are gone.
func killAll(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
	awaitDeath(t, pids)
}

func awaitDeath(t *testing.T, pids []int) {
	t.Helper()
	require.NotEmpty(t, pids)
	alive := func(pid int) bool { return syscall.Kill(pid, 0) == nil }
	require.Eventually(t, func() bool { return !slices.ContainsFunc(pids, alive) }, 2*time.Minute, 10*time.Millisecond)
}

// pythonsOf parts a warden's fork servers from their children.
func pythonsOf(warden int) (servers, children []int) {
	for _, pid := range findProcesses(warden, pythonCommand) {
		if parentOf(pid) == warden {
			servers = append(servers, pid)
		} else {
			children = append(children, pid)
		}
	}
	return servers, children
}

func TestDeathOfAHelperIsAnErrorAndNeverAVerdict(t *testing.T) {
	r, warden := newRunner(t)
	defer func() { require.NoError(t, r.Close()) }()
	servers := func() []int { found, _ := pythonsOf(warden); return found }
	cells := func() []int { return findProcesses(warden, cellCommand) }
	const sleeper = "import os\nos.execv('/bin/sleep', ['sleep', '1000.3'])"
	for _, c := range []struct {
		victims func() []int
		start   option
	}{{cells, cold}, {cells, args()}, {servers, args()}} {
		job := inBackground(t, t.Context(), r, python(sleeper, c.start))
		awaitProcess(t, "sleep\x001000.3")
		killAll(t, c.victims())
		require.Error(t, job.failure())

		next := inBackground(t, t.Context(), r, python("print(1)", c.start))
		assert.Equal(t, ending{Stdout: "1\n"}, endingOf(next.outcome()))
	}
}

func TestJobIsNotGivenToTheOrphanOfADeadServer(t *testing.T) {
	r, warden := newRunner(t)
	defer func() { require.NoError(t, r.Close()) }()
	inBackground(t, t.Context(), r, python("pass")).outcome()
	var servers, waiting []int
	require.Eventually(t, func() bool {
		servers, waiting = pythonsOf(warden)
		return len(waiting) > 0
	}, 2*time.Minute, 10*time.Millisecond)
	killAll(t, servers)
	assert.Equal(t, ending{Stdout: "1\n"}, endingOf(inBackground(t, t.Context(), r, python("print(1)")).outcome()))
}

func TestClosingLeavesNoProcessOrCgroup(t *testing.T) {
	r, warden := newRunner(t)
	inBackground(t, t.Context(), r, python("import os\nos.system('sleep 999 &')")).outcome()
	processes := append(findProcesses(warden, ""), warden)
	tree := treeOf(t, warden)
	require.NotEmpty(t, cgroupsNamed(tree))

	require.NoError(t, r.Close())
	assert.Empty(t, cgroupsNamed(tree))
	for _, pid := range processes {
		assert.ErrorIs(t, syscall.Kill(pid, 0), syscall.ESRCH)
	}
}

// The worker's own tree stands in for a host that has less memory than its jobs were promised.
func TestKillByTheHostIsNotTheJobsFault(t *testing.T) {
	r, warden := newRunner(t)
	defer func() { require.NoError(t, r.Close()) }()
	squeezed := 0
	for _, dir := range cgroupsNamed(treeOf(t, warden)) {
		for _, name := range []string{"memory.max", "memory.limit_in_bytes"} {
			if file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0); err == nil {
				_, err = file.WriteString("400M")
				require.NoError(t, errors.Join(err, file.Close()))
				squeezed++
			}
		}
	}
	require.Equal(t, 1, squeezed)
	const code = "a = b'x' * (600 << 20)"
	require.ErrorContains(t, inBackground(t, t.Context(), r, python(code)).failure(), "the host ran short of memory")
	ownFault := inBackground(t, t.Context(), r, python(code, limits(&sandqv1.Limits{MemoryMb: 64})))
	assert.Equal(t, sandqv1.State_MEMORY_EXCEEDED, ownFault.outcome().GetState())
}

// treeOf names the tree of cgroups that a warden is in.
func treeOf(t *testing.T, warden int) string {
	t.Helper()
	membership, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(warden), "cgroup"))
	require.NoError(t, err)
	before, _, _ := strings.Cut(string(membership), "/helpers")
	return filepath.Base(before)
}

func cgroupsNamed(name string) (paths []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Name() == name {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// The test's own binary is the worker that crashes.
func TestAnIdleSessionDiesWithItsWorker(t *testing.T) {
	const crashing = "TEST_CRASHING_WORKER"
	if os.Getenv(crashing) != "" {
		// Until its exec the child has Bash's command line, which holds these same words further on.
		open(t, cold).ok(bash("sleep 1000.7 & until [[ $(head -c 5 /proc/$!/cmdline | tr -d '\\0') == sleep ]]; do :; done"))
		fmt.Println("frozen")
		<-t.Context().Done()
	}
	worker := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run", "^"+t.Name()+"$")
	worker.Env = append(os.Environ(), crashing+"=1")
	said, err := worker.StdoutPipe()
	require.NoError(t, errors.Join(err, worker.Start()))
	_, err = fmt.Fscanf(said, "frozen\n")
	require.NoError(t, err)
	sleepers := findProcesses(worker.Process.Pid, "sleep\x001000.7")
	require.NoError(t, worker.Process.Kill())
	require.Error(t, worker.Wait())
	awaitDeath(t, sleepers)

	sweeper, _ := newRunner(t)
	require.NoError(t, sweeper.Close())
}
