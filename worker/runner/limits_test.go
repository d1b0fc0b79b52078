package runner_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// Each flood is bounded, and is first seen to succeed within roomy limits. So the verdict is the
// limit's doing, and a limit that did not hold would not harm the machine.
func TestFloodsEndInTheRightVerdictAndSpareTheirNeighbour(t *testing.T) {
	t.Parallel()
	roomy := &sandqv1.Limits{Processes: 512, OutputMb: 32}
	for name, flood := range map[string]struct {
		code  string
		tight *sandqv1.Limits
		state sandqv1.State
		limit sandqv1.Limit
	}{
		"memory":            {"a = b'x' * (100 << 20)", &sandqv1.Limits{MemoryMb: 48}, sandqv1.State_MEMORY_EXCEEDED, sandqv1.Limit_MEMORY},
		"memory in a child": {"import os\nif not os.fork(): a = b'x' * (100 << 20); os._exit(0)\nos.wait()", &sandqv1.Limits{MemoryMb: 48}, sandqv1.State_MEMORY_EXCEEDED, sandqv1.Limit_MEMORY},
		"memory in a pool":  {"import multiprocessing as m\ndef f(n): return len(b'x' * n)\nwith m.Pool(1) as p: p.apply(f, [100 << 20])", &sandqv1.Limits{MemoryMb: 48}, sandqv1.State_MEMORY_EXCEEDED, sandqv1.Limit_MEMORY},
		"memory in a memfd": {"import os\nf = os.memfd_create('a')\nfor _ in range(100): os.write(f, bytes(1 << 20))", &sandqv1.Limits{MemoryMb: 48}, sandqv1.State_MEMORY_EXCEEDED, sandqv1.Limit_MEMORY},
		"forks":             {"import os\nfor _ in range(6): os.fork()\nos.execv('/bin/sleep', ['sleep', '0.3'])", &sandqv1.Limits{Processes: 4}, sandqv1.State_FAILED, sandqv1.Limit_PROCESSES},
		"threads":           {"import threading\ne = threading.Event()\nfor _ in range(40): threading.Thread(target=e.wait, daemon=True).start()", &sandqv1.Limits{Processes: 16}, sandqv1.State_FAILED, sandqv1.Limit_PROCESSES},
		"disk":              {"for d in '.', '/tmp', '/dev/shm', '/home/sandbox':\n    with open(d + '/a', 'wb') as f: f.write(bytes(1 << 20))", &sandqv1.Limits{DiskMb: 3}, sandqv1.State_FAILED, sandqv1.Limit_DISK},
		"inodes":            {"for n in range(6000): open(f'/tmp/{n}', 'w').close()", &sandqv1.Limits{DiskMb: 1}, sandqv1.State_FAILED, sandqv1.Limit_DISK},
		"output":            {"import os\nfor _ in range(40): os.write(2, bytes(1 << 16))", &sandqv1.Limits{OutputMb: 1}, sandqv1.State_OUTPUT_EXCEEDED, sandqv1.Limit_OUTPUT},
		"wall time":         {"import time\ntime.sleep(1.5)", &sandqv1.Limits{WallSeconds: 0.2}, sandqv1.State_TIMED_OUT, sandqv1.Limit_WALL_TIME},
		"processor time":    {"import time\nwhile time.process_time() < 0.5: pass", &sandqv1.Limits{CpuSeconds: 0.2}, sandqv1.State_TIMED_OUT, sandqv1.Limit_CPU_TIME},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			warmAndCold(t, func(t *testing.T, start option) {
				printed(t, python(flood.code, limits(roomy), start))
				neighbour := inBackground(t, t.Context(), shared, bash("sleep 0.2; echo fine > a; cat a"))
				outcome := run(t, python(flood.code, limits(flood.tight), start))
				assert.Equal(t, flood.state, outcome.GetState(), text(outcome.GetStderr()))
				assert.Equal(t, flood.limit, outcome.GetLimitHit())
				assert.Contains(t, outcome.GetMessage(), "limits.")
				assert.Equal(t, ending{Stdout: "fine\n"}, endingOf(neighbour.outcome()))
			})
		})
	}
}

func TestEndlessForkBombIsContained(t *testing.T) {
	t.Parallel()
	few := &sandqv1.Limits{Processes: 32, WallSeconds: 1}
	// The bomb is set off only once the limit has been seen to hold.
	counted := run(t, python("import os, time\nfor n in range(99):\n    try: os.fork() or (time.sleep(9), os._exit(0))\n    except OSError: break\nprint(n)", limits(&sandqv1.Limits{Processes: 32})))
	require.Equal(t, "31\n", text(counted.GetStdout()))
	warmAndCold(t, func(t *testing.T, start option) {
		bomb := run(t, python("import os\nwhile True:\n    try: os.fork()\n    except OSError: pass", limits(few), start))
		assert.Equal(t, sandqv1.State_TIMED_OUT, bomb.GetState())
		assert.Equal(t, "fine\n", printed(t, bash("echo fine")))
	})
}

func TestOneCPUCannotKeepTwoBusy(t *testing.T) {
	t.Parallel()
	outcome := run(t, bash("for _ in 1 2 3; do while :; do :; done & done; wait", limits(&sandqv1.Limits{WallSeconds: 1})))
	require.Equal(t, sandqv1.State_TIMED_OUT, outcome.GetState())
	// The kernel grants time by the period, of which the run may touch one more at each end.
	assert.LessOrEqual(t, outcome.GetCpuTime().AsDuration(), outcome.GetWallTime().AsDuration()+300*time.Millisecond)
}

func TestSmallestLimitsGiveAVerdictAndNoError(t *testing.T) {
	t.Parallel()
	warmAndCold(t, func(t *testing.T, start option) {
		assert.Equal(t, "1\n", printed(t, python("print(1)", limits(&sandqv1.Limits{Processes: 1, DiskMb: 1, OutputMb: 1}), start)))
		assert.Equal(t, sandqv1.State_MEMORY_EXCEEDED, run(t, python("print(1)", limits(&sandqv1.Limits{MemoryMb: 1}), start)).GetState())
		assert.Equal(t, sandqv1.State_TIMED_OUT, run(t, python("while 1: pass", limits(&sandqv1.Limits{WallSeconds: 1e-9}), start)).GetState())
	})
}

func TestOutputBeforeATimeoutArrives(t *testing.T) {
	t.Parallel()
	for name, stall := range map[string]string{
		"asleep": "time.sleep(999)", "busy": "while True: pass", "in C": "sum(range(10**15))", "in a subprocess": "os.system('sleep 999')",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			warmAndCold(t, func(t *testing.T, start option) {
				// A slow machine may need longer to get as far as the stall, which stderr tells at once.
				var outcome *fleetv1.Outcome
				for wall := 1.0; text(outcome.GetStderr()) == "" && wall < 100; wall *= 2 {
					code := "import os, time\nprint('before')\nos.write(2, b'stalling')\n" + stall
					outcome = run(t, python(code, limits(&sandqv1.Limits{WallSeconds: wall}), start))
				}
				assert.Equal(t, sandqv1.State_TIMED_OUT, outcome.GetState())
				assert.Equal(t, ending{137, "before\n", "stalling"}, endingOf(outcome))
			})
		})
	}
}

func TestJobThatIgnoresEverySignalIsStopped(t *testing.T) {
	t.Parallel()
	code := "import os, signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())\nos.kill(os.getpid(), signal.SIGSTOP)"
	assert.Equal(t, sandqv1.State_TIMED_OUT, run(t, python(code, limits(&sandqv1.Limits{WallSeconds: 0.3}))).GetState())
}

func TestPastTheOutputLimitStartAndEndAreKept(t *testing.T) {
	t.Parallel()
	const limit, kept = 1 << 20, 64 << 10
	printing := func(size string) *fleetv1.Outcome {
		return run(t, python("print('start' + '.' * ("+size+" - 8) + 'end', end='')", limits(&sandqv1.Limits{OutputMb: 1})))
	}
	assert.Len(t, text(printing("2**20").GetStdout()), limit)

	over := printing("2**20 + 1")
	assert.Equal(t, sandqv1.State_OUTPUT_EXCEEDED, over.GetState())
	assert.Equal(t, "start"+strings.Repeat(".", 2*kept-8)+"end", text(over.GetStdout()))
	assert.EqualValues(t, limit+1-2*kept, over.GetStdoutDroppedBytes())
}

func TestUsageIsTheJobsOwn(t *testing.T) {
	t.Parallel()
	warmAndCold(t, func(t *testing.T, start option) {
		heavy := runAlone(t, python("import time\na, end = b'x' * (80 << 20), time.process_time() + 1\nwhile time.process_time() < end: pass", start))
		assert.InDelta(t, 90<<20, heavy.GetPeakMemoryBytes(), 15<<20)
		assert.GreaterOrEqual(t, heavy.GetCpuTime().AsDuration(), 900*time.Millisecond)
		for range 3 {
			light := runAlone(t, python("pass", start))
			assert.Less(t, light.GetPeakMemoryBytes(), int64(30<<20))
			assert.Less(t, light.GetCpuTime().AsDuration(), heavy.GetCpuTime().AsDuration())
		}
	})
}

func TestCancellingStopsAJobAndKeepsItsOutput(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	job := inBackground(t, ctx, shared, python("import subprocess\nprint('so far')\nsubprocess.run(['sleep', '1000.1'])"))
	awaitProcess(t, "sleep\x001000.1")
	cancel()
	outcome := job.outcome()
	assert.Equal(t, sandqv1.State_CANCELLED, outcome.GetState())
	assert.Equal(t, "so far\n", text(outcome.GetStdout()))
}
