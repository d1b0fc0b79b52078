//go:build linux && guest

package guest

import (
	"bytes"
	"flag"
	"io"
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	only       = flag.String("only", "", "run the sandbox's tests that match this, as -test.run does")
	onlyChosen = flag.Bool("chosen", false, "run those of the sandbox's tests that depend on the kernel")
)

// The guest has no disk for the first, and is too slow for compilers.
const skipped = "OnDisk|ModelsWrite|CompiledProgram|CompilersWords|WasPrepared"

func TestSandboxSuite(t *testing.T) {
	pattern, wanted := *only, []string{`\S+`}
	if *onlyChosen {
		pattern, wanted = chosenPattern(), chosen
	}
	for name, user := range map[string]int{"root": root, "unprivileged": ordinary} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, user).delegated()
			resident := s.resident()
			var output bytes.Buffer
			for _, suite := range []string{"cgroup.test", "seccomp.test", "runner.test"} {
				cmd := s.command(suite, "-test.v", "-test.timeout=25m", "-test.run", pattern, "-test.skip", skipped)
				cmd.Stdout = io.MultiWriter(os.Stdout, &output)
				cmd.Stderr = cmd.Stdout
				assert.NoError(t, cmd.Run(), suite)
				s.requireAsFound(resident)
			}
			for _, name := range wanted {
				assert.True(t, regexp.MustCompile("--- PASS: "+name+" ").Match(output.Bytes()), "no test named %s passed", name)
			}
		})
	}
}
