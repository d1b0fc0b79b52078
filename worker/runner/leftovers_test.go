package runner_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A leftover is what one job leaves, and an expression that is true where it is found.
type leftover struct{ leave, find string }

func inFolder(folder string) leftover {
	path := strconv.Quote(folder + "/kept")
	return leftover{"open(" + path + ", 'w')", "os.path.exists(" + path + ")"}
}

var leftovers = map[string]leftover{
	"an input file":        {"", "os.path.exists('in/a') or os.path.exists('b')"},
	"a file":               inFolder("/job"),
	"a temporary file":     inFolder("/tmp"),
	"POSIX memory":         inFolder("/dev/shm"),
	"a file at home":       inFolder("/home/sandbox"),
	"a folder's mode":      {"os.chmod('.', 0o700)", "os.stat('.').st_mode & 0o777 == 0o700"},
	"a folder's time":      {"os.utime('.', (7, 7))", "os.stat('.').st_atime == 7"},
	"a folder's ACL":       {"os.setxattr('.', 'system.posix_acl_default', bytes.fromhex('0200000001000700ffffffff04000700ffffffff20000700ffffffff'))", "os.listxattr('.')"},
	"a folder's flags":     {"fcntl.ioctl(os.open('.', 0), 0x40086602, bytes([128, 0, 0, 0]))", "fcntl.ioctl(os.open('.', 0), 0x80086601, bytes(8))[0]"},
	"SysV memory":          {"libc.shmget(7, 4096, 0o1666)", "libc.shmget(7, 0, 0) >= 0"},
	"a message queue":      {"libc.mq_open(b'/q', os.O_CREAT, 0o666, None)", "libc.mq_open(b'/q', 0) >= 0"},
	"a process":            {"os.system('setsid sleep 999 &')", "sum(p.isdigit() for p in os.listdir(PROC)) > 1"},
	"a terminal":           {"os.set_inheritable(os.openpty()[0], True); os.system('sleep 999 &')", "os.listdir('/dev/pts') != ['ptmx']"},
	"a process's settings": {"os.umask(0o77); os.nice(19)", "os.umask(0) == 0o77 or os.nice(0) == 19"},
	"queued signals": {
		"import _signal; _signal.pthread_sigmask(0, [40]); libc.sigqueue(os.getpid(), 40, None); [libc.tgkill(1, t, 40) for t in range(1, 32)]",
		"'SigQ:\\t0/' not in open(PROC + '/self/status').read()",
	},
	"a used port":        {"import socket; s = socket.create_server(('', 7777)); c = socket.create_connection(('localhost', 7777)); s.accept()[0].close(); c.close()", "':1E61' in open(PROC + '/net/tcp').read()"},
	"a socket in flight": {"import socket; s = socket.socket(1, 2); s.bind('\\0kept'); s.connect('\\0kept'); socket.send_fds(s, [b'x'], [s.fileno()])", "'@kept' in open(PROC + '/net/unix').read()"},
	"Python's memory":    {"builtins.kept = heapq.kept = 1", "hasattr(builtins, 'kept') or hasattr(heapq, 'kept')"},
}

// Each leftover is made and seen by one job, and then looked for by the next in the same cell.
func TestNothingPassesFromOneJobToTheNext(t *testing.T) {
	const imports = "import builtins, ctypes, fcntl, heapq, os\nlibc, PROC = ctypes.CDLL(None), '/pr' 'oc'\n"
	retiring := []string{"a used port", "a socket in flight"}
	for startName, start := range map[string]option{"warm": args(), "cold": cold} {
		for name, leftover := range leftovers {
			t.Run(startName+"/"+name, func(t *testing.T) {
				look := func(first string, options ...option) (found, cell string) {
					code := imports + first + "\nprint(bool(" + leftover.find + "), os.readlink(PROC + '/self/ns/pid'))"
					outcome := runAlone(t, python(code, append(options, start)...))
					found, cell, _ = strings.Cut(text(outcome.GetStdout()), " ")
					require.NotEmpty(t, cell, text(outcome.GetStderr()))
					return found, cell
				}
				var inputs []option
				if leftover.leave == "" {
					inputs = []option{file("in/a", ""), file("b", "")}
				}
				found, used := look(leftover.leave, inputs...)
				require.Equal(t, "True", found)
				// The cell comes back a moment after its job, unless it is retired.
				for try, cell := 0, ""; cell != used && (try < 3 || !slices.Contains(retiring, name)); try++ {
					require.Less(t, try, 1000, "the cell never served again")
					found, cell = look("")
					require.Equal(t, "False", found)
				}
			})
		}
	}
}

func TestCellsAreReusedButNeverAcrossTenants(t *testing.T) {
	cellsOf := func(tenant string) map[string]bool {
		cells := map[string]bool{}
		for range 10 {
			outcome, err := shared.Run(t.Context(), attempt(tenant, bash("readlink /proc/self/ns/pid")))
			require.NoError(t, err)
			cells[text(outcome.GetStdout())] = true
		}
		return cells
	}
	first, second := cellsOf("first"), cellsOf("second")
	assert.Less(t, len(first), 10)
	for cell := range second {
		assert.NotContains(t, first, cell)
	}
}
