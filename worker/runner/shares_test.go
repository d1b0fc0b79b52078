package runner_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// The kernel counts these against whoever made the sandbox, so a job that took them all would leave
// none for its neighbours or the host. Each probe asks for one more than its share, and no more.
func TestJobGetsOnlyItsShareOfWhatIsCountedByUser(t *testing.T) {
	t.Parallel()
	const code = `
import ctypes, os, signal
libc = ctypes.CDLL(None)
%s
print(sum(%s >= 0 for n in range(%d)))`
	for name, c := range map[string]struct {
		setUp, take string
		share       int
	}{
		"inotify instances": {"", "libc.inotify_init()", 8},
		"inotify watches":   {"fd = libc.inotify_init()", "(os.mkdir(str(n)) or libc.inotify_add_watch(fd, b'%d' % n, 2))", 2048},
		"queued signals":    {"signal.pthread_sigmask(signal.SIG_BLOCK, [40])", "libc.sigqueue(os.getpid(), 40, None)", 1024},
		"message queues": {
			"import atexit; name = lambda n: b'/%d-%d' % (os.getpid(), n)",
			"(atexit.register(libc.mq_unlink, name(n)) and libc.mq_open(name(n), os.O_CREAT, 0o600, None))", 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			probe := fmt.Sprintf(code, c.setUp, c.take, c.share+1)
			require.Equal(t, ending{Stdout: fmt.Sprintln(c.share + 1)}, natively(t, python(probe)))
			for _, start := range []option{args(), cold} {
				assert.Equal(t, fmt.Sprintln(c.share), printed(t, python(probe, start)))
			}
		})
	}
}

func TestSocketBuffersCountAsMemory(t *testing.T) {
	t.Parallel()
	const code = `
import socket
server, kept, held, block = socket.create_server(("127.0.0.1", 0), backlog=999), [], 0, bytes(1 << 20)
while held < 96 << 20 and len(kept) < 200:
    kept.append(socket.create_connection(server.getsockname()))
    try:
        while True: held += kept[-1].send(block, socket.MSG_DONTWAIT)
    except BlockingIOError: pass
print(held >> 20)`
	heldMB := func(memoryMB int32) int {
		outcome := run(t, python(code, limits(&sandqv1.Limits{MemoryMb: memoryMB})))
		if outcome.GetState() == sandqv1.State_MEMORY_EXCEEDED {
			return 0
		}
		held, err := strconv.Atoi(strings.TrimSpace(text(outcome.GetStdout())))
		require.NoError(t, err, text(outcome.GetStderr()))
		return held
	}
	require.GreaterOrEqual(t, heldMB(1024), 96)
	// The kernel lets every socket have one packet beyond any limit.
	assert.Less(t, heldMB(24), 64)
}
