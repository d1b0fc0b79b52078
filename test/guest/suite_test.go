//go:build linux && guest

package guest

import (
	"bytes"
	"flag"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	only = flag.String("only", "", "run the sandbox's tests that match this, as -test.run does")
	skip = flag.String("skip", "", "leave out the sandbox's tests that match this, as -test.skip does")
)

func TestSandboxSuite(t *testing.T) {
	for name, user := range map[string]int{"root": root, "unprivileged": ordinary} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, user).delegated()
			resident := s.resident()
			var output bytes.Buffer
			for _, suite := range []string{"cgroup.test", "seccomp.test", "runner.test"} {
				cmd := s.command(suite, "-test.v", "-test.timeout=25m", "-test.run", *only, "-test.skip", *skip)
				cmd.Stdout = io.MultiWriter(os.Stdout, &output)
				cmd.Stderr = cmd.Stdout
				assert.NoError(t, cmd.Run(), suite)
				s.requireAsFound(resident)
			}
			require.Contains(t, output.String(), "--- PASS", "no test ran")
		})
	}
}
