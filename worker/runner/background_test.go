package runner_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	"github.com/sandq-dev/sandq/worker/runner"
)

// runAlone runs a job as a tenant that is this test's own, so that its jobs follow one another in
// the same few cells.
func runAlone(t *testing.T, s *fleetv1.Spec) *fleetv1.Outcome {
	t.Helper()
	outcome, err := shared.Run(t.Context(), attempt(t.Name(), s))
	require.NoError(t, err)
	return outcome
}

type running struct {
	t      *testing.T
	done   chan struct{}
	result *fleetv1.Outcome
	err    error
}

func inBackground(t *testing.T, ctx context.Context, r *runner.Runner, s *fleetv1.Spec) *running { //nolint:revive // t comes first in a test's helpers.
	t.Helper()
	return attemptInBackground(t, ctx, r, attempt("tenant", s))
}

func attemptInBackground(t *testing.T, ctx context.Context, r *runner.Runner, a *runner.Attempt) *running { //nolint:revive // Likewise.
	t.Helper()
	job := &running{t: t, done: make(chan struct{})}
	go func() {
		defer close(job.done)
		job.result, job.err = r.Run(ctx, a)
	}()
	t.Cleanup(func() { <-job.done })
	return job
}

func (r *running) outcome() *fleetv1.Outcome {
	require.NoError(r.t, r.failure())
	return r.result
}

func (r *running) over() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (r *running) failure() error {
	<-r.done
	return r.err
}

// awaitProcess finds a descendant of the test's by the start of its command line.
func awaitProcess(t *testing.T, command string) (pid int) {
	t.Helper()
	require.Eventually(t, func() bool {
		found := findProcesses(os.Getpid(), command)
		if len(found) > 0 {
			pid = found[0]
		}
		return pid != 0
	}, 2*time.Minute, 10*time.Millisecond, "no process %q", command)
	return pid
}

func findProcesses(ancestor int, command string) (pids []int) {
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		pid, _ := strconv.Atoi(filepath.Base(folder))
		if line, _ := os.ReadFile(folder + "/cmdline"); strings.HasPrefix(string(line), command) && descends(pid, ancestor) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func descends(pid, ancestor int) bool {
	for pid > 1 {
		if pid = parentOf(pid); pid == ancestor {
			return true
		}
	}
	return false
}

func parentOf(pid int) int {
	parent, _ := strconv.Atoi(statusOf(pid, "PPid"))
	return parent
}

// statusOf gives the first word of a field in a process's status.
func statusOf(pid int, field string) string {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	_, rest, _ := strings.Cut(string(status), "\n"+field+":")
	return strings.Fields(rest + " 0")[0]
}
