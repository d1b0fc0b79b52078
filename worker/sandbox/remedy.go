package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/worker/sandbox/cgroup"
)

// lack adds its remedy to something that the machine lacks.
func lack(problem error, remedy string) error {
	return fmt.Errorf("%w\nTo mend this, %s", problem, remedy)
}

func cgroupRemedy(err error) string {
	// The flags are left out, since they may hold a password.
	again := shellWords(os.Args[:min(2, len(os.Args))]...)
	_, systemdErr := os.Stat("/run/systemd/system")
	withheld, isWithheld := errors.AsType[*cgroup.WithheldError](err)
	closed, isClosed := errors.AsType[*cgroup.ClosedError](err)
	switch {
	case errors.Is(err, cgroup.ErrNotMounted):
		return "run: sudo mount -t cgroup2 -o nsdelegate cgroup2 /sys/fs/cgroup"
	case errors.Is(err, unix.EROFS):
		return "give this container or service a cgroup that it may write: /sys/fs/cgroup is read-only"
	case isWithheld && len(withheld.Switches) == 0:
		return fmt.Sprintf("boot with cgroup_enable=%s; in a container, have the host delegate that controller", withheld.Controller)
	case systemdErr == nil:
		return "run: sudo systemd-run --scope -p Delegate=yes " + again
	case isWithheld:
		return "run: echo +cpu +memory +pids | sudo tee " + shellWords(withheld.Switches...)
	case isClosed:
		return fmt.Sprintf("run: sudo chown %d %s", os.Geteuid(), shellWords(closed.Paths...))
	case errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0:
		return "run: sudo " + again
	}
	return "start sandq in a cgroup of its own that has the cpu, memory and pids controllers"
}

func namespaceRemedy() string {
	for _, setting := range []struct {
		name, blocking, allowing string
		bindsRoot                bool
	}{
		{"user.max_user_namespaces", "0", "15000", true},
		{"user.max_pid_namespaces", "0", "15000", true},
		{"user.max_mnt_namespaces", "0", "15000", true},
		{"user.max_net_namespaces", "0", "15000", true},
		{"user.max_ipc_namespaces", "0", "15000", true},
		{"user.max_uts_namespaces", "0", "15000", true},
		{"kernel.unprivileged_userns_clone", "0", "1", false},
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0", false},
	} {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(setting.name, ".", "/"))
		if strings.TrimSpace(string(value)) == setting.blocking && (setting.bindsRoot || os.Geteuid() != 0) {
			return fmt.Sprintf("run: sudo sysctl -w %s=%s", setting.name, setting.allowing)
		}
	}
	return "let this container or service make user namespaces, and leave its /proc unmasked"
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWords quotes what needs it: systemd puts backslashes in the names of cgroups.
func shellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
