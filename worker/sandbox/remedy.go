package sandbox

import (
	"fmt"
	"os"
	"strings"
)

// withCgroupRemedy adds what mends a failure to make cgroups.
func withCgroupRemedy(err error) error {
	remedy := "run sandq with sudo, or in a cgroup of its own that has the cpu, memory and pids controllers"
	if _, systemdErr := os.Stat("/run/systemd/system"); systemdErr == nil {
		remedy = "start sandq in a cgroup of its own: sudo systemd-run --scope -p Delegate=yes " + strings.Join(os.Args[:min(2, len(os.Args))], " ")
	}
	return fmt.Errorf("jobs cannot be limited, because cgroups cannot be made: %w\nTo mend this, %s", err, remedy)
}

// withNamespaceRemedy adds what mends a failure to make namespaces, or to use them.
func withNamespaceRemedy(err error) error {
	remedy := "use Linux 5.12 or later; in a container, allow user namespaces and leave /proc unmasked"
	for _, setting := range []struct{ name, blocking, allowing string }{
		{"user.max_user_namespaces", "0", "15000"},
		{"kernel.unprivileged_userns_clone", "0", "1"},
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
	} {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(setting.name, ".", "/"))
		if strings.TrimSpace(string(value)) == setting.blocking {
			remedy = fmt.Sprintf("run: sudo sysctl -w %s=%s", setting.name, setting.allowing)
			break
		}
	}
	return fmt.Errorf("jobs cannot be confined, because namespaces cannot be made: %w\nTo mend this, %s", err, remedy)
}
