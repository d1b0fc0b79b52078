//go:build linux

package operations

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	checkout  = "../.."
	path      = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	quickExit = "GORACE=atexit_sleep_ms=0"
	// patience bounds every wait. It is long because reaching it is a failure, never a result.
	patience = 3 * time.Minute
)

// An operator has one shell, and the page.
type operator struct {
	t    *testing.T
	lab  string
	keys io.Writer
	pipe *os.File
	from *bufio.Reader
	// page has, by heading, the blocks of commands that have not been run yet.
	page map[string][]string
}

func newOperator(t *testing.T, machines ...string) *operator {
	o := &operator{t: t, lab: filepath.Join(os.Getenv(insideVariable), "lab"), page: readPage(t)}
	self, err := os.Executable()
	require.NoError(t, err)
	output, err := exec.Command("./lab.sh", append([]string{checkout, os.Getenv("TEST_SANDQ"), self}, machines...)...).CombinedOutput()
	require.NoError(t, err, "%s", output)

	shell := exec.Command("bash", "-e", "-o", "pipefail")
	shell.Dir, shell.Env = o.lab+"/checkout", []string{"PATH=" + path, "HOME=" + o.lab + "/home", quickExit}
	o.keys, err = shell.StdinPipe()
	require.NoError(t, err)
	var screen *os.File
	o.pipe, screen, err = os.Pipe()
	require.NoError(t, err)
	defer screen.Close()
	o.from, shell.Stdout, shell.Stderr = bufio.NewReader(o.pipe), screen, screen
	require.NoError(t, shell.Start())

	t.Cleanup(func() {
		// A worker that is killed leaves its cgroups behind.
		for _, machine := range machines {
			_ = exec.Command("timeout", "20", "ssh", machine, "systemctl stop sandq-worker").Run() // Most have none.
		}
		logs, _ := filepath.Glob(o.lab + "/logs/*")
		for _, name := range logs {
			if log := o.log(filepath.Base(name)); t.Failed() || strings.Contains(log, "DATA RACE") {
				t.Errorf("%s:\n%s", filepath.Base(name), log[max(0, len(log)-4000):])
			}
		}
	})
	return o
}

func readPage(t *testing.T) map[string][]string {
	text, err := os.ReadFile(checkout + "/docs/operations.md")
	require.NoError(t, err)
	page := map[string][]string{}
	var heading, indent string
	var block *strings.Builder
	for line := range strings.Lines(string(text)) {
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "```sh":
			block = &strings.Builder{}
			indent, _, _ = strings.Cut(line, trimmed)
		case block != nil && trimmed == "```":
			page[heading], block = append(page[heading], block.String()), nil
		case block != nil:
			block.WriteString(strings.TrimPrefix(line, indent))
		case strings.HasPrefix(line, "#"):
			heading = strings.TrimLeft(trimmed, "# ")
		}
	}
	return page
}

// next runs the next block under a heading.
func (o *operator) next(heading string) string {
	o.t.Helper()
	blocks := o.page[heading]
	require.NotEmpty(o.t, blocks, "the page has no more commands under %q", heading)
	if o.page[heading] = blocks[1:]; len(blocks) == 1 {
		delete(o.page, heading)
	}
	return o.run(blocks[0])
}

// follow runs what is left under a heading, and gives the last block's output.
func (o *operator) follow(heading string) string {
	o.t.Helper()
	began, output := time.Now(), o.next(heading)
	for o.page[heading] != nil {
		output = o.next(heading)
	}
	o.t.Logf("%s: %.1f s", heading, time.Since(began).Seconds())
	return output
}

// run gives the shell commands that must succeed, and returns all that they print.
func (o *operator) run(commands string) string {
	o.t.Helper()
	end := rand.Text()
	fmt.Fprintf(o.keys, "{\n%s\n} </dev/null\necho %s\n", commands, end)
	require.NoError(o.t, o.pipe.SetReadDeadline(time.Now().Add(patience)))
	var output strings.Builder
	for {
		line, err := o.from.ReadString('\n')
		text, ended := strings.CutSuffix(line, end+"\n")
		output.WriteString(text)
		require.NoError(o.t, err, "%s\nprinted:\n%s", commands, &output)
		if ended {
			return strings.TrimSpace(output.String())
		}
	}
}

// refused runs a command that must fail.
func (o *operator) refused(command string) string {
	o.t.Helper()
	return o.run("if " + command + "; then echo 'It succeeded.'; exit 1; fi")
}

// until repeats a command until it succeeds.
func (o *operator) until(command string) {
	o.t.Helper()
	o.run("until " + command + "; do sleep 0.1; done")
}

// log is that of MACHINE.UNIT.
func (o *operator) log(name string) string {
	text, _ := os.ReadFile(o.lab + "/logs/" + name)
	return string(text)
}
