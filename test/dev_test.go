//go:build linux

package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// startDev starts a lasting `sandq dev`, and waits until the CLI finds it by itself.
func (s shell) startDev() *process {
	s.t.Helper()
	dev := s.start("", devArgs(s.home)...)
	dev.until(s.t, "it printed a curl line", func() bool { return strings.Contains(dev.stdout.String()+dev.stderr.String(), "curl ") })
	dev.until(s.t, "the CLI found it", func() bool { return s.try("", "whoami").status == 0 })
	return dev
}

func TestDevKeepsItsDataAndLeavesNothingElseBehind(t *testing.T) {
	t.Parallel()
	s, mounts := newShell(t), proc("self", "mountinfo")
	dev := s.startDev()
	before := parse(t, s.sandq("run", "--json", "-c", "print('kept')"))[0]
	processes := family(strconv.Itoa(dev.cmd.Process.Pid))
	cgroups := cgroupsOf(processes)
	require.Greater(t, len(processes), 3, "the probe sees Postgres and the sandboxes")
	require.NotEmpty(t, cgroups, "the probe sees the sandboxes' cgroups")

	ended := dev.signal(t, syscall.SIGINT)
	require.Zero(t, ended.status, ended.stderr)
	for _, pid := range processes {
		require.Empty(t, proc(pid, "cmdline"), "process %s is left", pid)
	}
	for _, cgroup := range cgroups {
		require.NoDirExists(t, cgroup)
	}
	require.Equal(t, mounts, proc("self", "mountinfo"))

	s.startDev()
	require.Equal(t, []string{"kept\n"}, stdouts(parse(t, s.sandq("get", "--json", before.Id))))
	require.Equal(t, "again\n", s.sandq("run", "-c", "print('again')"))
}

func TestDevRunsACommandAndPassesOnOnlyItsOutputAndStatus(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	ended := s.try("", append(devArgs(s.home), "--", binary, "run", "-c", "print(1); exit(4)")...)
	require.Equal(t, 4, ended.status, ended.stderr)
	require.Equal(t, "1\n", ended.stdout)
}

// proc reads a file about a process, which is empty once that has ended.
func proc(pid, name string) string {
	content, _ := os.ReadFile(filepath.Join("/proc", pid, name))
	return string(content)
}

// family lists a process and all its descendants.
func family(root string) []string {
	children := map[string][]string{}
	entries, _ := os.ReadDir("/proc")
	parent := regexp.MustCompile(`(?m)^PPid:\s+(\d+)`)
	for _, entry := range entries {
		if match := parent.FindStringSubmatch(proc(entry.Name(), "status")); match != nil {
			children[match[1]] = append(children[match[1]], entry.Name())
		}
	}
	pids := []string{root}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
	}
	return pids
}

// cgroupsOf lists the folders of the cgroups that these processes are in, and the test is not.
func cgroupsOf(pids []string) []string {
	var dirs []string
	own := proc("self", "cgroup")
	for _, pid := range pids {
		for line := range strings.Lines(proc(pid, "cgroup")) {
			fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
			dir := filepath.Join("/sys/fs/cgroup", fields[1], fields[2])
			if _, err := os.Stat(dir); err == nil && !strings.Contains(own, line) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
