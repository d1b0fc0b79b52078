//go:build linux

package operations

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// insideVariable holds the scratch folder, once the test binary runs within its namespaces.
const insideVariable = "OPERATIONS_SCRATCH"

func TestMain(m *testing.M) {
	var err error
	switch {
	case filepath.Base(os.Args[0]) == "systemctl":
		err = systemctl(os.Args[1:])
	case os.Getenv(insideVariable) == "":
		err = enclosed()
	default:
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// enclosed runs the tests again beneath a shell that is pid 1, which reaps the daemons that they
// stop and takes the rest with it.
func enclosed() error {
	scratch, err := os.MkdirTemp("", "sandq-operations-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	binary := os.Getenv("TEST_SANDQ")
	if binary == "" {
		binary = filepath.Join(scratch, "sandq")
		if output, err := exec.Command("go", "build", "-o", binary, "github.com/sandq-dev/sandq/cmd/sandq").CombinedOutput(); err != nil {
			return fmt.Errorf("building sandq: %w\n%s", err, output)
		}
	}
	cmd := exec.Command("unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child", "bash", "-c", `"$@"; exit`, "operations-init")
	cmd.Args = append(cmd.Args, os.Args...)
	cmd.Env = []string{"PATH=" + path, "TEST_SANDQ=" + binary, insideVariable + "=" + scratch, quickExit}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}
