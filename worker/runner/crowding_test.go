package runner_test

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// The two jobs pin themselves to one processor, so each gets half of it at best. The neighbour
// claims far more processors than the runner has, so that any other load counts as crowding too.
func TestCrowdedWorkerDoesNotTurnAPassIntoATimeout(t *testing.T) {
	r, _ := newRunner(t)
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	const pin = "import os, time\nos.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	inBackground(t, ctx, r, python(pin+"os.execv('/bin/bash', ['spinner', '-c', 'while :; do :; done'])", limits(&sandqv1.Limits{Cpus: 64})))
	awaitProcess(t, "spinner")

	twoSeconds := limits(&sandqv1.Limits{WallSeconds: 2})
	worked := inBackground(t, ctx, r, python(pin+"while time.process_time() < 1.2: pass", twoSeconds))
	slept := inBackground(t, ctx, r, bash("sleep 60", twoSeconds))
	assert.Equal(t, sandqv1.State_SUCCEEDED, worked.outcome().GetState())
	assert.Greater(t, worked.outcome().GetWallTime().AsDuration(), 2*time.Second, "it was not crowded")
	assert.Equal(t, sandqv1.State_TIMED_OUT, slept.outcome().GetState())
}

// The worker is a second run of this test, since whatever started the first may react to its stopping.
func TestPausedWorkerDoesNotTurnAPassIntoATimeout(t *testing.T) {
	t.Parallel()
	if os.Getenv("TO_BE_PAUSED") == "" {
		again := exec.Command("/proc/self/exe", "-test.v", "-test.run", t.Name())
		again.Env = append(os.Environ(), "TO_BE_PAUSED=1")
		output, err := again.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), "--- PASS")
		return
	}
	job := inBackground(t, t.Context(), shared, bash("sleep 1.0004; head -c 3000000 /dev/zero", limits(&sandqv1.Limits{WallSeconds: 6})))
	awaitProcess(t, "sleep\x001.0004")
	require.NoError(t, exec.Command("sh", "-c", "kill -STOP $PPID; sleep 7; kill -CONT $PPID").Run())
	assert.Equal(t, sandqv1.State_SUCCEEDED, job.outcome().GetState())
}
