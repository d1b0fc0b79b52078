package runner_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/runner"
)

// stuck is a call to a gateway that is away. It does something first.
func stuck(first func()) func(context.Context) error {
	return func(ctx context.Context) error {
		first()
		<-ctx.Done()
		return ctx.Err()
	}
}

func TestADrainDoesNotWaitForARestore(t *testing.T) {
	t.Parallel()
	f := follow(t)
	f.saves.Restoring = stuck(func() { close(f.suspend) })
	require.ErrorIs(t, f.start(t.Context(), bash("true", checkpointed(time.Hour, time.Hour))).failure(), runner.ErrSuspended)
}

func TestAWorkerThatGivesUpDoesNotWaitForASave(t *testing.T) {
	t.Parallel()
	f := follow(t)
	ctx, stop := context.WithCancelCause(t.Context())
	f.saves.Saving = stuck(func() { stop(errors.New("a second signal")) })
	require.ErrorIs(t, f.start(ctx, bash("touch /checkpoint/f", checkpointed(time.Hour, time.Hour))).failure(), context.Canceled)
}

func TestACancelDoesNotBreakOffASave(t *testing.T) {
	t.Parallel()
	f := follow(t)
	ctx, cancel := context.WithCancel(t.Context())
	f.saves.Saving = func(saving context.Context) error {
		cancel()
		assert.NoError(t, saving.Err(), "all of it would be sent again")
		return nil
	}
	outcome := f.start(ctx, bash("touch /checkpoint/f; sleep 1000", checkpointed(time.Millisecond, time.Hour))).outcome()
	assert.Equal(t, sandqv1.State_CANCELLED, outcome.GetState())
}

func TestSavesThatTakeLongerThanTheirIntervalLetTheJobRun(t *testing.T) {
	t.Parallel()
	f := follow(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	// No machine hashes 60 MiB a hundred times in the job's one second.
	count := 0
	f.saves.Saved = func(int) {
		if count++; count > 100 {
			cancel()
		}
	}
	outcome := f.start(ctx, bash("cd /checkpoint; truncate -s 60M f; while :; do echo $((n++)) >n; done",
		checkpointed(time.Microsecond, time.Hour), limits(&sandqv1.Limits{WallSeconds: 1, DiskMb: 64}))).outcome()
	assert.Equal(t, sandqv1.State_TIMED_OUT, outcome.GetState())
}

func TestADiskTakesAsManyRestoredFilesAsItHasBlocks(t *testing.T) {
	t.Parallel()
	outcome := run(t, python("import os\nprint(os.statvfs('.').f_ffree >= os.statvfs('.').f_bavail)", limits(&sandqv1.Limits{DiskMb: 400})))
	assert.Equal(t, "True\n", text(outcome.GetStdout()))
}
