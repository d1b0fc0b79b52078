package runner_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// prelude lets a probe be one expression, which is true if it got through.
const prelude = `
import ctypes, errno, glob, os, resource, signal, socket, sys
libc = ctypes.CDLL(None, use_errno=True)
PROC = "/pr" + "oc"  # Spelt so, or the job would be started cold.
def call(*arguments):
    """Whether the kernel took the call up, even if only to fault its arguments."""
    return libc.syscall(*map(ctypes.c_long, arguments)) >= 0 or ctypes.get_errno() != errno.ENOSYS
def in_child(f):
    return os.waitpid(os.fork() or os._exit(0 if f() else 1), 0)[1] == 0
def anywhere(name, text):
    def holds(path):
        try: return text.encode() in open(path, "rb").read()
        except OSError: return False
    return any(map(holds, glob.glob(f"{PROC}/[0-9]*/{name}")))
try: print(bool(%s))
except OSError: print(False)
`

// Every probe is first run on the host, to show that it would notice a way through.
func TestProbesGetThroughOnTheHostAndNotInTheSandbox(t *testing.T) {
	t.Parallel()
	secret := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(secret, []byte("key"), 0o644))
	service := listen(t, "tcp", "127.0.0.1:0")
	abstract := listen(t, "unix", fmt.Sprintf("@sandq-test-%d", os.Getpid()))
	hostname, err := os.Hostname()
	require.NoError(t, err)

	ctx, stop := context.WithCancel(context.Background())
	inBackground(t, ctx, shared, bash("exec sleep 1000.2"))
	t.Cleanup(stop)
	neighbour := awaitProcess(t, "sleep\x001000.2")
	require.NotEqual(t, "0", statusOf(neighbour, "Uid"), "a job is root on the host")

	probes := map[string]string{
		"read a host file":           fmt.Sprintf("open(%q).read()", secret),
		"read the host's users":      "'daemon:' in open('/etc/passwd').read()",
		"read the host's name":       fmt.Sprintf("os.uname().nodename == %q != 'sandbox'", hostname),
		"read the kernel's settings": "open(PROC + '/cmd' 'line').read()",
		"see the host's disks":       "glob.glob('/sys/block') + glob.glob('/dev/kmsg')",
		"see cgroups":                "os.listdir('/sys/fs/cgroup')",
		"see the worker":             fmt.Sprintf("anywhere('cmd' 'line', %q)", os.Args[0]),
		"see another job":            "anywhere('cmd' 'line', 'sleep\\x001000.2')",
		"see init":                   "open(PROC + '/1/status').read()",
		"signal another job":         fmt.Sprintf("os.kill(%d, 0) or True", neighbour),
		"reach a port of the host's": fmt.Sprintf("socket.create_connection(('127.0.0.1', %d))", service.(*net.TCPAddr).Port),
		"reach an abstract socket":   fmt.Sprintf("socket.socket(socket.AF_UNIX).connect('\\0' + %q) or True", abstract.String()[1:]),
		"open a uevent socket":       "socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, 15)",
		"write outside its folders":  "not all(os.statvfs(d).f_flag & os.ST_RDONLY for d in ['/', '/usr', '/etc', '/dev', PROC + '/self/exe'])",
		"make a user namespace":      "in_child(lambda: libc.unshare(0x10000000) == 0)",
		"make one with clone3": fmt.Sprintf("(pid := libc.syscall(%d, (ctypes.c_uint64 * 8)(0x10000000, 0, 0, 0, 17), 64)) > 0 or pid == 0 and os._exit(0)",
			unix.SYS_CLONE3),
		"set another process's limits": "resource.prlimit(os.getpid(), resource.RLIMIT_CORE, (0, 0))",
		"gain privileges":              "'NoNewPrivs:\\t0' in open(PROC + '/self/status').read()",
	}
	for name, number := range map[string]int{
		"mount": unix.SYS_MOUNT, "fsopen": unix.SYS_FSOPEN, "chroot": unix.SYS_CHROOT, "ptrace": unix.SYS_PTRACE,
		"process_vm_readv": unix.SYS_PROCESS_VM_READV, "pidfd_getfd": unix.SYS_PIDFD_GETFD, "bpf": unix.SYS_BPF,
		"io_uring": unix.SYS_IO_URING_SETUP, "keyctl": unix.SYS_KEYCTL, "perf_event_open": unix.SYS_PERF_EVENT_OPEN,
	} {
		probes["call "+name] = fmt.Sprintf("call(%d, -1, 0, 0, 0, 0, -1)", number)
	}
	for name, probe := range probes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			code := fmt.Sprintf(prelude, probe)
			require.Equal(t, ending{Stdout: "True\n"}, natively(t, python(code)))
			warm := run(t, python(code))
			assert.NotEmpty(t, warm.GetWarmProfile())
			assert.Equal(t, ending{Stdout: "False\n"}, endingOf(warm))
			assert.Equal(t, "False\n", printed(t, python(code, cold)))
		})
	}
}

func listen(t *testing.T, network, address string) net.Addr {
	t.Helper()
	listener, err := net.Listen(network, address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr()
}

func TestJobHasNoCapabilitiesAndNoneOfTheWorkersEnvironment(t *testing.T) {
	t.Parallel()
	const code = `
import os
status = dict(line.split(":\t") for line in open("/pr" "oc/self/status").read().splitlines() if ":\t" in line)
print([int(status[name], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapAmb", "NoNewPrivs", "Seccomp")], os.getresuid(), *sorted(os.environ))`
	warmAndCold(t, func(t *testing.T, start option) {
		assert.Equal(t, "[0, 0, 0, 0, 1, 2] (1000, 1000, 1000) HOME LANG LOGNAME OMP_NUM_THREADS PATH USER\n", printed(t, python(code, start)))
	})
}

func TestJobCannotHarmInitOrItsServer(t *testing.T) {
	t.Parallel()
	const code = `
import os, signal, time
for number in signal.valid_signals(): os.kill(1, number)
refused = 0
for harm in lambda: os.setpriority(os.PRIO_PROCESS, 1, 19), lambda: os.sched_setaffinity(1, [0]):
    try: harm()
    except PermissionError: refused += 1
time.sleep(0.1)
print(refused, flush=True)
os.kill(0, signal.SIGKILL)`
	warmAndCold(t, func(t *testing.T, start option) {
		assert.Equal(t, ending{Status: 137, Stdout: "2\n"}, endingOf(run(t, python(code, start))))
	})
}

// Each leftover is made and seen by one job, and then looked for by the next in the same cell.
func TestNothingPassesFromOneJobToTheNext(t *testing.T) {
	const imports = "import builtins, ctypes, fcntl, os, socket, subprocess, sys, heapq\nlibc = ctypes.CDLL(None)\n"
	leftovers := map[string]struct{ leave, find string }{
		"an input file":      {"pass", "os.path.exists('in/a') or os.path.exists('b')"},
		"a folder's mode":    {"os.chmod('.', 0o700)", "os.stat('.').st_mode & 0o777 == 0o700"},
		"a folder's time":    {"os.utime('.', (7, 7))", "os.stat('.').st_atime == 7"},
		"a folder's ACL":     {"os.setxattr('.', 'system.posix_acl_default', bytes.fromhex('0200000001000700ffffffff04000700ffffffff20000700ffffffff'))", "os.listxattr('.')"},
		"a folder's flags":   {"fcntl.ioctl(os.open('.', 0), 0x40086602, bytes([128, 0, 0, 0]))", "fcntl.ioctl(os.open('.', 0), 0x80086601, bytes(8))[0]"},
		"SysV memory":        {"libc.shmget(7, 4096, 0o1666)", "libc.shmget(7, 0, 0) >= 0"},
		"a message queue":    {"libc.mq_open(b'/q', os.O_CREAT, 0o666, None)", "libc.mq_open(b'/q', 0) >= 0"},
		"a process":          {"subprocess.Popen(['setsid', 'sleep', '999'])", "sum(p.isdigit() for p in os.listdir('/pr' 'oc')) > 1"},
		"a used port":        {"s = socket.create_server(('', 7777)); c = socket.create_connection(('localhost', 7777)); s.accept()[0].close(); c.close()", "':1E61' in open('/pr' 'oc/net/tcp').read()"},
		"a socket in flight": {"s = socket.socket(1, 2); s.bind('\\0kept'); s.connect('\\0kept'); socket.send_fds(s, [b'x'], [s.fileno()])", "'@kept' in open('/pr' 'oc/net/unix').read()"},
		"Python's memory":    {"builtins.kept = heapq.kept = 1", "hasattr(builtins, 'kept') or hasattr(heapq, 'kept')"},
	}
	for _, folder := range []string{"/job", "/tmp", "/dev/shm", "/home/sandbox"} {
		path := strconv.Quote(folder + "/kept")
		leftovers["a file in "+strings.ReplaceAll(folder, "/", " ")] = struct{ leave, find string }{"open(" + path + ", 'w')", "os.path.exists(" + path + ")"}
	}
	for name, leftover := range leftovers {
		for startName, start := range map[string]option{"warm": args(), "cold": cold} {
			t.Run(name+" "+startName, func(t *testing.T) {
				find := "\nprint(bool(" + leftover.find + "))"
				leave := python(imports+leftover.leave+find, start)
				if name == "an input file" {
					leave = python(imports+find, start, file("in/a", ""), file("b", ""))
				}
				require.Equal(t, ending{Stdout: "True\n"}, endingOf(runAlone(t, leave)))
				// The cell comes back a moment after its job, and is then the one idle longest.
				for range 3 {
					assert.Equal(t, ending{Stdout: "False\n"}, endingOf(runAlone(t, python(imports+find, start))))
				}
			})
		}
	}
}

func TestCellsAreReusedButNeverAcrossTenants(t *testing.T) {
	cellsOf := func(tenant string) map[string]bool {
		cells := map[string]bool{}
		for range 10 {
			outcome, err := shared.Run(t.Context(), tenant, bash("readlink /proc/self/ns/pid"), &blobs)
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
