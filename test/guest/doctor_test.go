//go:build linux && guest

package guest

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// sandq runs a command to its end, by way of any wrappers, and gives all that it said.
func (s session) sandq(words ...string) (string, int) {
	// One that hangs shows its stacks.
	cmd := s.command("timeout", append([]string{"--signal=QUIT", "3m"}, words...)...)
	output, _ := cmd.CombinedOutput()
	require.NotNil(s.t, cmd.ProcessState)
	return string(output), cmd.ProcessState.ExitCode()
}

// remedy checks that the doctor faults one thing alone, and that a worker refuses to start with the
// same advice. It gives that advice.
func (s session) remedy(check string, wrappers ...string) string {
	s.t.Helper()
	report, status := s.sandq(append(wrappers, "sandq", "doctor")...)
	require.Equal(s.t, 1, status, report)
	failures := regexp.MustCompile(`(?m)^FAIL +(\w+) .*To mend this, (.*)$`).FindAllStringSubmatch(report, -1)
	require.Len(s.t, failures, 1, report)
	require.Equal(s.t, check, failures[0][1], report)

	data := filepath.Join("/tmp", rand.Text())
	refusal, status := s.sandq(append(wrappers, "sandq", "dev", "--data-dir", data, "--", "true")...)
	require.Equal(s.t, 1, status, refusal)
	require.Contains(s.t, refusal, "To mend this, "+strings.ReplaceAll(failures[0][2], "sandq doctor", "sandq dev")+"\n")
	return failures[0][2]
}

// mend follows the doctor's advice to the letter, and sees that it helps.
func (s session) mend(check, want string) {
	s.t.Helper()
	remedy := s.remedy(check)
	require.Contains(s.t, remedy, want)
	command, isCommand := strings.CutPrefix(remedy, "run: ")
	require.True(s.t, isCommand, remedy)
	output, err := exec.Command("/busybox", "sh", "-ec", `sudo() { "$@"; }; `+command).CombinedOutput()
	require.NoError(s.t, err, "%s: %s", command, output)
	report, status := s.sandq("sandq", "doctor")
	require.Zero(s.t, status, report)
	require.Regexp(s.t, `(?m)^ok +bash +\d`, report)
}

// hide covers a path until the test ends, with an empty folder or a program that fails.
func hide(t *testing.T, path string) {
	t.Helper()
	path, err := filepath.EvalSymlinks(path)
	require.NoError(t, err)
	if unix.Mount("empty", path, "tmpfs", 0, "") != nil {
		require.NoError(t, unix.Mount("/usr/bin/false", path, "", unix.MS_BIND, ""))
	}
	t.Cleanup(func() { _ = unix.Unmount(path, unix.MNT_DETACH) })
}

// withoutCompilers spares the doctor what takes minutes when emulated.
func withoutCompilers(t *testing.T) {
	t.Helper()
	const settings = "/tmp/interpreters.yaml"
	require.NoError(t, os.WriteFile(settings, []byte("runtimes: {typescript: &off {disabled: true}, c: *off, cpp: *off, go: *off, java: *off, rust: *off}"), 0o644))
	t.Setenv("SANDQ_RUNTIMES", settings)
}

// withBashAlone makes for a quick examination: emulated, the others take many seconds to start.
func withBashAlone(t *testing.T) {
	t.Helper()
	withoutCompilers(t)
	hide(t, "/usr/bin/python3")
	hide(t, "/usr/bin/node")
}

func TestDoctorsRemediesMend(t *testing.T) {
	withBashAlone(t)
	t.Run("no delegation", func(t *testing.T) {
		s := newSession(t, ordinary)
		resident := s.resident()
		s.mend("cgroups", "sudo chown 4242 ")
		s.requireAsFound(resident)
	})
	t.Run("a missing controller", func(t *testing.T) {
		s := newSession(t, ordinary)
		highest := filepath.Dir(s.group) + "/cgroup.subtree_control"
		write(t, highest, "-cpu")
		s.within(`odd\x2d name's`).within("session").delegated().mend("cgroups", "sudo tee "+highest+" ")
	})
	t.Run("no cgroups mounted", func(t *testing.T) {
		// The group is entered by a descriptor, which outlasts the mount.
		s := newSession(t, root)
		require.NoError(t, unix.Unmount(cgroups, unix.MNT_DETACH))
		s.mend("cgroups", "sudo mount -t cgroup2 ")
	})
	for _, setting := range []string{"user.max_user_namespaces", "kernel.unprivileged_userns_clone"} {
		t.Run(setting, func(t *testing.T) {
			write(t, "/proc/sys/"+strings.ReplaceAll(setting, ".", "/"), "0")
			newSession(t, ordinary).delegated().mend("namespaces", "sudo sysctl -w "+setting+"=")
		})
	}
}

func TestDoctorAdvisesWhereNoCommandOfItsOwnHelps(t *testing.T) {
	assert.Equal(t, "boot Linux 5.12 or later", newSession(t, root).remedy("kernel", "setarch", "--uname-2.6"))
	readOnly := []string{"unshare", "--mount", "sh", "-c", `mount -o remount,bind,ro /sys/fs/cgroup && exec "$@"`, "sh"}
	assert.Contains(t, newSession(t, root).remedy("cgroups", readOnly...), "read-only")

	// systemd would undo a change made behind its back.
	require.NoError(t, os.MkdirAll("/run/systemd/system", 0o755))
	t.Cleanup(func() { require.NoError(t, os.RemoveAll("/run/systemd")) })
	assert.Equal(t, "run: sudo systemd-run --scope -p Delegate=yes sandq doctor", newSession(t, ordinary).remedy("cgroups"))
}

func TestDoctorOnlyWarnsOfWhatAWorkerCanDoWithout(t *testing.T) {
	withoutCompilers(t)
	hide(t, "/usr/bin/node")
	hide(t, "/usr/lib/python3/dist-packages")
	hide(t, "/usr/lib/postgresql")
	report, status := newSession(t, ordinary).delegated().sandq("sandq", "doctor")
	assert.Zero(t, status, report)
	assert.Regexp(t, `(?m)^ok +python .*warm profile bare$`, report)
	for check, provider := range map[string]string{"javascript": "nodejs", "pandas": "python3-pandas", "postgres": "postgresql"} {
		assert.Regexp(t, `(?m)^warn +`+check+` .*sudo apt-get install `+provider, report)
	}
}
