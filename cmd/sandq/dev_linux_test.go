package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/worker/sandbox/inside"
)

// With this variable set, the test binary is sandq.
const actAsSandq = "TEST_ACT_AS_SANDQ"

func TestMain(m *testing.M) {
	if os.Getenv(actAsSandq) != "" {
		main()
	}
	m.Run()
}

// A dev is a `sandq dev` in a process group of its own, running a shell script.
type dev struct {
	*exec.Cmd
	t        *testing.T
	url, key string
	// log may be read once it has ended.
	log strings.Builder
}

func devCmd(dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], append([]string{
		"dev", "--data-dir", dir, "--grpc-listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0", "--worker-cpus", "1",
	}, args...)...)
	cmd.Env = []string{actAsSandq + "=1", "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// startDev returns once setUp has run. The command then lasts until it is signalled.
func startDev(t *testing.T, dir, setUp string) *dev {
	t.Helper()
	d := &dev{t: t, Cmd: devCmd(dir, "--", "sh", "-c", setUp+"\necho $SANDQ_URL $SANDQ_API_KEY; read never")}
	d.Stderr = io.MultiWriter(t.Output(), &d.log)
	_, err := d.StdinPipe()
	require.NoError(t, err)
	stdout, err := d.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, d.Start())
	t.Cleanup(func() {
		if d.Process.Signal(syscall.SIGTERM) == nil {
			_ = d.Wait()
		}
	})
	_, err = fmt.Fscanln(bufio.NewReader(stdout), &d.url, &d.key)
	require.NoError(t, err)
	return d
}

type execution struct {
	ID, State string
	Attempt   int
	Result    struct{ Message string }
}

func (d *dev) call(method, path, body string) (e execution) {
	request, err := http.NewRequestWithContext(d.t.Context(), method, d.url+"/v1/"+path, strings.NewReader(body))
	require.NoError(d.t, err)
	request.Header.Set("Authorization", "Bearer "+d.key)
	reply, err := http.DefaultClient.Do(request)
	require.NoError(d.t, err)
	defer reply.Body.Close()
	require.Equal(d.t, http.StatusOK, reply.StatusCode)
	require.NoError(d.t, json.NewDecoder(reply.Body).Decode(&e))
	return e
}

func (d *dev) awaitAttempt(id string, attempt int) {
	require.Eventually(d.t, func() bool {
		e := d.call(http.MethodGet, "executions/"+id, "")
		return e.State == "RUNNING" && e.Attempt == attempt
	}, time.Minute, 20*time.Millisecond)
}

const longJob = `{"language": "bash", "code": "sleep 600", "limits": {"wall_seconds": 600, "memory_mb": 64}}`

// parents maps each process that is still running to its parent.
func parents() map[int]int {
	all := map[int]int{}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path)
		if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > 1 && fields[0] != "Z" {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			all[pid], _ = strconv.Atoi(fields[1])
		}
	}
	return all
}

func descendants(root int) (found []int) {
	all := parents()
	for pid := range all {
		for above := all[pid]; above != 0; above = all[above] {
			if above == root {
				found = append(found, pid)
			}
		}
	}
	return found
}

func TestDevLeavesNoProcessAndRecoversItsJobsHoweverItEnds(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(pid int) error{
		"SIGKILL":             func(pid int) error { return syscall.Kill(pid, syscall.SIGKILL) },
		"Ctrl-C to its group": func(pid int) error { return syscall.Kill(-pid, syscall.SIGINT) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			first := startDev(t, dir, "")
			id := first.call(http.MethodPost, "executions", longJob).ID
			first.awaitAttempt(id, 1)
			family := descendants(first.Process.Pid)
			require.NotEmpty(t, family)

			require.NoError(t, end(first.Process.Pid))
			require.Error(t, first.Wait())
			require.Eventually(t, func() bool {
				running := parents()
				return !slices.ContainsFunc(family, func(pid int) bool { return running[pid] != 0 })
			}, time.Minute, 20*time.Millisecond)

			second := startDev(t, dir, "")
			require.Equal(t, first.key, second.key)
			require.Eventually(t, func() bool { return second.call(http.MethodGet, "executions/"+id, "").Attempt == 2 }, time.Minute, 20*time.Millisecond)
			second.call(http.MethodPost, "executions/"+id+":cancel", "{}")
			require.Eventually(t, func() bool {
				_, err := os.Stat(filepath.Join(dir, "keyring.json.last-seal"))
				return err == nil
			}, time.Minute, 20*time.Millisecond, "by which a database that was set back is noticed")
		})
	}
}

func TestDevAnswersAtOnceWhatItCannotDo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	d := startDev(t, dir, `trap 'exit 7' TERM`)

	output, err := devCmd(dir).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "another `sandq dev` is using "+dir)

	e := d.call(http.MethodPost, "executions:run", `{"language": "bash", "code": "true", "limits": {"cpus": 2}}`)
	require.Equal(t, "REJECTED", e.State)
	require.Contains(t, e.Result.Message, "limits.cpus is 2")

	require.NoError(t, d.Process.Signal(syscall.SIGTERM))
	require.Error(t, d.Wait())
	require.Equal(t, 7, d.ProcessState.ExitCode(), "the signal goes to the command, and its status comes back")
}

func TestDevExitsWhenItsSandboxBreaks(t *testing.T) {
	t.Parallel()
	d := startDev(t, t.TempDir(), "")
	family := descendants(d.Process.Pid)
	warden := slices.IndexFunc(family, func(pid int) bool {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return strings.HasPrefix(string(command), string(inside.Warden))
	})
	require.NoError(t, syscall.Kill(family[warden], syscall.SIGKILL))
	require.Error(t, d.Wait())
	require.Contains(t, d.log.String(), "the sandbox is broken")
}

func TestDevIsNotLockedOutByTheLossOfItsKey(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, devCmd(dir, "--", "true").Run())
	require.NoError(t, os.Remove(filepath.Join(dir, "api-key")))
	e := startDev(t, dir, "").call(http.MethodPost, "executions:run", `{"language": "bash", "code": "true"}`)
	require.Equal(t, "SUCCEEDED", e.State)
}
