package runner_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runner"
	"github.com/sandq-dev/sandq/worker/saves"
	"github.com/sandq-dev/sandq/worker/saves/savestest"
)

func long(s *fleetv1.Spec) { s.Limits.WallSeconds, s.Limits.CpuSeconds = 3600, 3600 }

func checkpointed(interval, grace time.Duration) option {
	return func(s *fleetv1.Spec) {
		s.Saving = &fleetv1.Saving{Interval: durationpb.New(interval), Grace: durationpb.New(grace)}
		s.Folders = append(s.Folders, &fleetv1.Folder{})
	}
}

func volume(name string, readOnly bool) option {
	return func(s *fleetv1.Spec) {
		s.Folders = append(s.Folders, &fleetv1.Folder{Volume: name, ReadOnly: readOnly})
	}
}

// A followed job has a gateway of its own, which outlasts its attempts.
type followed struct {
	t *testing.T
	*memoryBlobs
	saves   savestest.Gateway
	suspend chan struct{}

	mu     sync.Mutex
	stdout string
}

func follow(t *testing.T) *followed {
	t.Helper()
	return &followed{t: t, memoryBlobs: &blobs, suspend: make(chan struct{})}
}

func (f *followed) Append(_ context.Context, pieces []*fleetv1.Printed) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, piece := range pieces {
		if piece.GetStream() == sandqv1.Stream_STDOUT {
			f.stdout += string(piece.GetData())
		}
	}
	return nil
}

func (f *followed) printed() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.stdout
}

func (f *followed) start(ctx context.Context, s *fleetv1.Spec) *running {
	f.t.Helper()
	gateway := struct {
		*followed
		saves.Gateway
	}{f, &f.saves}
	return attemptInBackground(f.t, ctx, shared, &runner.Attempt{ID: f.t.Name(), Tenant: "tenant", Spec: s, Resumed: true, Gateway: gateway, Suspend: f.suspend})
}

func (f *followed) await(text string, flush bool) {
	f.t.Helper()
	require.Eventually(f.t, func() bool {
		f.inquire(flush)
		return strings.Contains(f.printed(), text)
	}, 2*time.Minute, 20*time.Millisecond)
}

func (f *followed) inquire(flush bool) *sandqv1.Progress {
	return shared.Inquire(&fleetv1.Inquiry{ExecutionId: []byte(f.t.Name()), Flush: flush})
}

func TestAPrintReachesItsReaderWhileTheJobRuns(t *testing.T) {
	t.Parallel()
	warmAndCold(t, func(t *testing.T, start option) {
		f := follow(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		f.start(ctx, python("import time\nx = bytearray(b'x') * (40 << 20)\nopen('f', 'wb').write(x[:5 << 20])\nprint('one')\ntime.sleep(100)", start))
		f.await("one\n", true)
		progress := f.inquire(false)
		assert.Greater(t, progress.GetMemoryBytes(), int64(40<<20))
		assert.InDelta(t, 5<<20, progress.GetDiskBytes(), 1<<20)
		assert.Positive(t, progress.GetCpuSeconds())
	})
}

func TestASmallFileOnDiskShowsInTheProgress(t *testing.T) {
	t.Parallel()
	f := follow(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.start(ctx, bash("head -c 100000 /dev/zero >f; echo ready; sleep 1000", limits(&sandqv1.Limits{DiskMb: 260})))
	f.await("ready", false)
	assert.InDelta(t, 100_000, f.inquire(false).GetDiskBytes(), 16<<10)
}

func TestALongJobsPrintDoesNotWaitForACallIntoC(t *testing.T) {
	t.Parallel()
	warmAndCold(t, func(t *testing.T, start option) {
		f := follow(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		f.start(ctx, python("import ctypes, os\nprint([name for name in os.environ if 'SANDQ' in name])\nctypes.CDLL(None).sleep(1000)", start, long))
		f.await("[]\n", false)
	})
}

func TestBeingReadChangesNothingThatAJobPrints(t *testing.T) {
	t.Parallel()
	var lines strings.Builder
	for i := range 300_000 {
		fmt.Fprintln(&lines, i)
	}
	for code, want := range map[string]string{
		"import time\ntime.sleep(.3)\nfor i in range(300_000): print(i)":                                             lines.String(),
		"import signal\nsignal.signal(14, lambda *_: print('alarm'))\nsignal.alarm(1)\nsignal.pause()\nprint('end')": "alarm\nend\n",
	} {
		f := follow(t)
		job := f.start(t.Context(), python(code))
		for !job.over() {
			f.inquire(true)
			time.Sleep(time.Millisecond)
		}
		require.True(t, want == text(job.outcome().GetStdout()), code)
		require.True(t, strings.HasPrefix(want, f.printed()), code)
	}
}

func TestALongJobLosesTheMiddleOfItsOutputAndGoesOn(t *testing.T) {
	t.Parallel()
	outcome := run(t, bash("echo start; head -c 30000000 /dev/zero; echo end; echo warning >&2", long, limits(&sandqv1.Limits{OutputMb: 1})))
	require.Equal(t, sandqv1.State_SUCCEEDED, outcome.GetState())
	stdout := text(outcome.GetStdout())
	assert.Len(t, stdout, 512<<10)
	assert.Equal(t, "startend", strings.NewReplacer("\x00", "", "\n", "").Replace(stdout))
	assert.EqualValues(t, 30000010-len(stdout), outcome.GetStdoutDroppedBytes())
	assert.Equal(t, "warning\n", text(outcome.GetStderr()))
}

// The job keeps two files within one of each other, with 16 MiB to read between them.
const twoCounters = `
import mmap, os
os.chdir('/checkpoint')
open('b', 'wb').truncate(16 << 20)
def counter(name):
    open(name + '.new', 'w').write('0' * 12)
    os.rename(name + '.new', name)
    return mmap.mmap(os.open(name, os.O_RDWR), 12)
a, c = counter('a'), counter('c')
for n in range(10**12):
    a[:] = c[:] = b'%012d' % n
`

func TestAJobIsFrozenWhileItsCheckpointIsCaptured(t *testing.T) {
	t.Parallel()
	warmAndCold(t, func(t *testing.T, start option) {
		f := follow(t)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		seen := map[int]bool{}
		f.saves.Saved = func(int) {
			var a, c int
			if _, err := fmt.Sscanf(f.saves.File("a")+" "+f.saves.File("c"), "%d %d", &a, &c); err == nil {
				assert.InDelta(t, a, c, 1)
				if seen[a] = true; len(seen) == 3 {
					cancel()
				}
			}
		}
		outcome := f.start(ctx, python(twoCounters, start, checkpointed(100*time.Millisecond, time.Second))).outcome()
		require.Equal(t, sandqv1.State_CANCELLED, outcome.GetState(), text(outcome.GetStderr()))
	})
}

func TestASuspendedJobGetsItsGraceAndResumesFromWhatItThenWrote(t *testing.T) {
	t.Parallel()
	const program = `
import os, signal, sys, time
if os.path.exists('/checkpoint/state'):
    sys.exit(open('/checkpoint/state').read())
def leave(*_):
    time.sleep(.2)
    open('/checkpoint/state', 'w').write('resumed')
    print('saved')
    sys.exit(0)
signal.signal(signal.SIGTERM, leave)
print('ready', flush=True)
time.sleep(1000)`
	for name, s := range map[string]*fleetv1.Spec{
		"by itself":      python(program, checkpointed(time.Hour, time.Minute)),
		"behind a shell": bash("python3 sim.py; exit $?", file("sim.py", program), checkpointed(time.Hour, time.Minute)),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := follow(t)
			job := f.start(t.Context(), s)
			f.await("ready", false)
			close(f.suspend)
			require.ErrorIs(t, job.failure(), runner.ErrSuspended)
			assert.Equal(t, "ready\nsaved\n", f.printed())
			f.suspend = nil
			assert.Equal(t, "resumed\n", text(f.start(t.Context(), s).outcome().GetStderr()))
		})
	}
}

func TestAJobThatIgnoresSIGTERMIsKilledAndSaved(t *testing.T) {
	t.Parallel()
	f := follow(t)
	job := f.start(t.Context(), bash("trap '' TERM; echo 7 >/checkpoint/n; echo ready; sleep 1000", checkpointed(time.Hour, 100*time.Millisecond)))
	f.await("ready", false)
	close(f.suspend)
	require.ErrorIs(t, job.failure(), runner.ErrSuspended)
	assert.Equal(t, "7\n", f.saves.File("n"))
}

func TestKeptFoldersAreTheJobsOwnAndNoLaterJobs(t *testing.T) {
	t.Parallel()
	folders := []option{volume("out", false), volume("in", true)}
	f := follow(t)
	outcome := f.start(t.Context(), bash("mkdir /volumes/out/d; echo 1 >/volumes/out/d/f; touch /volumes/in/f", folders...)).outcome()
	assert.Contains(t, text(outcome.GetStderr()), "Read-only file system")
	outcome = f.start(t.Context(), bash("cd /volumes/out/d && echo 2 >>f && mv f g && cat g", folders...)).outcome()
	assert.Equal(t, "1\n2\n", text(outcome.GetStdout()))
	for range 3 {
		assert.Empty(t, text(follow(t).start(t.Context(), bash("ls -A /volumes/out; touch /volumes/out/x", folders...)).outcome().GetStdout()))
	}
	assert.Equal(t, sandqv1.State_FAILED, run(t, bash("ls /volumes || ls /checkpoint")).GetState())
}

func TestAJobWhoseVolumeCannotBeSavedHasNotSucceeded(t *testing.T) {
	t.Parallel()
	outcome := follow(t).start(t.Context(), bash("truncate -s 1T /volumes/v/sparse", volume("v", false))).outcome()
	assert.Equal(t, sandqv1.State_FAILED, outcome.GetState())
	assert.Contains(t, outcome.GetMessage(), "/volumes/v: with holes filled")

	_, err := shared.Run(t.Context(), attempt("tenant", bash("touch /volumes/v/f", volume("v", false))))
	assert.True(t, err != nil && !errors.Is(err, runner.ErrSuspended), "a gateway's fault became a verdict")
}

func TestFoldersOnDiskHoldMoreThanMemoryAndNoMoreThanTheLimit(t *testing.T) {
	t.Parallel()
	warmAndCold(t, func(t *testing.T, start option) {
		outcome := follow(t).start(t.Context(), python(`
import multiprocessing, os
multiprocessing.Lock()
open('result', 'w').write(open('input').read())
written = 0
try:
    for folder in '/tmp', '/checkpoint', '/job':
        with open(folder + '/big', 'wb', buffering=0) as file:
            for _ in range(100):
                written += file.write(bytes(1 << 20))
finally:
    print(written >> 20)
`, start, file("input", "text"), outputs("result"), checkpointed(time.Hour, time.Second), limits(&sandqv1.Limits{DiskMb: 260, MemoryMb: 100}))).outcome()
		require.Equal(t, sandqv1.Limit_DISK, outcome.GetLimitHit(), "%v", outcome)
		assert.Equal(t, "260\n", text(outcome.GetStdout()))
		assert.Less(t, outcome.GetPeakMemoryBytes(), int64(60<<20), "the files' pages were counted")
		assert.Equal(t, "text", text(outcome.GetFiles()[0].GetContent()))
	})
}
