//go:build linux && guest

// Package guest checks the sandbox on cgroup v2, as root and as an ordinary user, and on machines
// that lack something. It changes the whole machine, so it runs only in the one that ./boot starts.
package guest

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	cgroups  = "/sys/fs/cgroup"
	root     = 0
	ordinary = 4242
)

func TestMain(m *testing.M) {
	if line, _ := os.ReadFile("/proc/cmdline"); !strings.Contains(string(line), "sandq.guest") {
		fmt.Fprintln(os.Stderr, "These tests run only in a guest: use `make guest-test`.")
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// A session is a user's place on the machine: a cgroup, within a slice of its own.
type session struct {
	t     *testing.T
	user  int
	group string
	door  *os.File
}

func newSession(t *testing.T, user int) session {
	t.Helper()
	slice := cgroups + "/" + rand.Text()
	require.NoError(t, os.Mkdir(slice, 0o755))
	write(t, slice+"/cgroup.subtree_control", "+cpu +memory +pids")
	return session{t: t, user: user, group: slice}.within("session")
}

// within gives a session in a new group beneath this one's.
func (s session) within(name string) session {
	s.group += "/" + name
	require.NoError(s.t, os.Mkdir(s.group, 0o755))
	var err error
	s.door, err = os.Open(s.group)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = s.door.Close() })
	return s
}

// delegated hands the group to the user, as the kernel's documentation describes and systemd does.
func (s session) delegated() session {
	for _, name := range []string{".", "cgroup.procs", "cgroup.threads", "cgroup.subtree_control"} {
		require.NoError(s.t, os.Chown(filepath.Join(s.group, name), s.user, s.user))
	}
	return s
}

func (s session) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = "/tmp"
	cmd.SysProcAttr = &syscall.SysProcAttr{
		UseCgroupFD: true, CgroupFD: int(s.door.Fd()),
		Credential: &syscall.Credential{Uid: uint32(s.user), Gid: uint32(s.user), Groups: []uint32{uint32(s.user)}},
	}
	return cmd
}

// resident starts a process that stands for the user's shell, and gives its pid.
func (s session) resident() string {
	shell := s.command("sleep", "infinity")
	require.NoError(s.t, shell.Start())
	s.t.Cleanup(func() { _, _ = shell.Process.Kill(), shell.Wait() })
	return strconv.Itoa(shell.Process.Pid)
}

// requireAsFound checks that the group holds the resident alone, and has no trace of a worker.
func (s session) requireAsFound(resident string) {
	s.t.Helper()
	groups, err := filepath.Glob(s.group + "/*/cgroup.procs")
	require.NoError(s.t, err)
	require.Empty(s.t, groups)
	require.Empty(s.t, read(s.t, s.group+"/cgroup.subtree_control"))
	require.Equal(s.t, resident, read(s.t, s.group+"/cgroup.procs"))
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.TrimSpace(string(text))
}

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(path, []byte(text), 0))
}
