//go:build linux

package worker

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAWorkerPromisesNoMoreThanAnyCgroupAboveItAllows(t *testing.T) {
	t.Parallel()
	whole := machine{cpus: 16, memoryMB: 64 << 10}
	for name, c := range map[string]struct {
		membership string
		files      map[string]string
		want       machine
	}{
		"v2, limited by a parent": {
			"0::/a/b\n",
			map[string]string{"a/memory.max": "2147483648\n", "a/cpu.max": "250000 100000\n", "a/b/memory.max": "max\n", "a/b/cpu.max": "max 100000\n"},
			machine{cpus: 2, memoryMB: 2048},
		},
		"v1, in a container that sees only its own": {
			"4:memory:/docker/x\n3:cpu,cpuacct:/docker/x\n0::/\n",
			map[string]string{"memory/memory.limit_in_bytes": "1073741824\n", "cpu,cpuacct/cpu.cfs_quota_us": "50000\n", "cpu,cpuacct/cpu.cfs_period_us": "100000\n"},
			machine{cpus: 1, memoryMB: 1024},
		},
		"v1, unlimited": {
			"4:memory:/\n3:cpu:/\n",
			map[string]string{"memory/memory.limit_in_bytes": "9223372036854771712\n", "cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"},
			whole,
		},
	} {
		root := t.TempDir()
		for path, text := range c.files {
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(root, path), []byte(text), 0o600))
		}
		require.Equal(t, c.want, whole.within(root, c.membership), name)
	}
}

func TestATwoGigabyteMachineHasRoomForADefaultJob(t *testing.T) {
	t.Parallel()
	share := machine{cpus: 1, memoryMB: 1850}.jobMemoryMB()
	require.GreaterOrEqual(t, share, 1024)
	require.LessOrEqual(t, share, 1850-minReserveMB)
}
