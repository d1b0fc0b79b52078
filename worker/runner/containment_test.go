package runner_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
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
def as_root(namespaces, f):
    """Try f with whatever capabilities new namespaces would give."""
    return in_child(lambda: (libc.unshare(0x10000000 | namespaces), f())[1])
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
	database := listen(t, "unix", filepath.Join(filepath.Dir(secret), "socket"))
	hostname, err := os.Hostname()
	require.NoError(t, err)

	ctx, stop := context.WithCancel(context.Background())
	inBackground(t, ctx, shared, bash("exec sleep 10000.2", limits(&sandqv1.Limits{WallSeconds: 10000})))
	t.Cleanup(stop)
	neighbour := awaitProcess(t, "sleep\x0010000.2")
	require.NotEqual(t, "0", statusOf(neighbour, "Uid"), "a job is root on the host")

	probes := map[string]string{
		"read a host file":            fmt.Sprintf("open(%q).read()", secret),
		"read the host's users":       "'daemon:' in open('/etc/passwd').read()",
		"read the host's name":        fmt.Sprintf("os.uname().nodename == %q != 'sandbox'", hostname),
		"read the kernel's settings":  "open(PROC + '/cmd' 'line').read()",
		"see the host's disks":        "glob.glob('/sys/block') + glob.glob('/dev/kmsg')",
		"see cgroups":                 "os.listdir('/sys/fs/cgroup')",
		"see the worker":              fmt.Sprintf("anywhere('cmd' 'line', %q)", os.Args[0]),
		"see another job":             "anywhere('cmd' 'line', 'sleep\\x0010000.2')",
		"see init":                    "open(PROC + '/1/status').read()",
		"signal another job":          fmt.Sprintf("os.kill(%d, 0) or True", neighbour),
		"reach a port of the host's":  fmt.Sprintf("socket.create_connection(('127.0.0.1', %d))", service.(*net.TCPAddr).Port),
		"reach an abstract socket":    fmt.Sprintf("socket.socket(socket.AF_UNIX).connect('\\0' + %q) or True", abstract.String()[1:]),
		"reach a socket by its path":  fmt.Sprintf("socket.socket(socket.AF_UNIX).connect(%q) or True", database),
		"read the worker's variables": fmt.Sprintf("open(PROC + '/%d/environ').read()", os.Getpid()),
		"open the worker's files":     fmt.Sprintf("os.listdir(PROC + '/%d/fd')", os.Getpid()),
		"change a kernel setting":     "as_root(0x40000000, lambda: any(libc.open(f'{d}/{n}'.encode(), os.O_WRONLY) >= 0 for d, _, names in os.walk(PROC + '/sys') for n in names if n != 'ns_last_pid'))",
		// Every job shares the first with the helpers. The second decides whom a short host kills.
		"set its session's weight":  "any(os.access(PROC + '/self/' + name, os.W_OK) for name in ('autogroup', 'oom_score_adj'))",
		"make any other namespace":  "any(as_root(0, lambda: libc.unshare(1 << bit) == 0) for bit in (7, 17, 25, 26, 27, 29, 30))",
		"join a namespace":          "as_root(0x4000000, lambda: libc.setns(os.open(PROC + '/self/ns/uts', 0), 0) == 0)",
		"open a raw socket":         "as_root(0x40000000, lambda: libc.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP) >= 0)",
		"open a uevent socket":      "socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, 15)",
		"write outside its folders": "not all(os.statvfs(d).f_flag & os.ST_RDONLY for d in ['/', '/usr', '/etc', '/dev', PROC + '/self/exe'])",
		"make a user namespace":     "in_child(lambda: libc.unshare(0x10000000) == 0)",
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

func TestJobInheritsNoSignalAsIgnoredOrBlocked(t *testing.T) {
	t.Parallel()
	const code = "exec grep -E '^Sig(Blk|Ign)' /proc/self/status"
	assert.Equal(t, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n", printed(t, bash(code)))
	assert.Contains(t, printed(t, bash("trap '' HUP; "+code)), "SigIgn:\t0000000000000001")
}

func TestJobDoesNotLearnItsCgroup(t *testing.T) {
	t.Parallel()
	warmAndCold(t, func(t *testing.T, start option) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		const code = "import os, sys\nprint({line.split(':')[2] for line in open('/pr' 'oc/self/cgroup')}, flush=True)\nos.execv('/bin/sleep', [sys.argv[1], '999'])"
		job := inBackground(t, ctx, shared, python(code, args(t.Name()), start))
		fromOutside, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", awaitProcess(t, t.Name())))
		require.NoError(t, err)
		require.Contains(t, string(fromOutside), "/job-")
		stop()
		assert.Equal(t, "{'/\\n'}\n", text(job.outcome().GetStdout()))
	})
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

// The control is a child of the job's own, which each harm does reach.
func TestJobCannotHarmInitOrItsServer(t *testing.T) {
	t.Parallel()
	const code = `
import ctypes, fcntl, os, signal, time
libc = ctypes.CDLL(None)
def slow(pid):
    done = 0
    for harm in (lambda: os.setpriority(os.PRIO_PROCESS, pid, 19), lambda: os.sched_setaffinity(pid, [min(os.sched_getaffinity(0))]),
                 lambda: os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))):
        try: harm(); done += 1
        except (PermissionError, ProcessLookupError): pass
    return done
def have_the_kernel_kill(pid):
    r, w = os.pipe()
    for setting in (fcntl.F_SETOWN, pid), (fcntl.F_SETSIG, signal.SIGKILL), (fcntl.F_SETFL, os.O_ASYNC): fcntl.fcntl(r, *setting)
    os.write(w, b"x"); os.close(r); os.close(w)
threads = range(1, min(os.getpid(), 32))  # Init's are the cell's first.
for thread in threads:
    for number in range(1, 65):
        # Each is also sent as if queued, which makes one look like a real fault.
        libc.kill(thread, number), libc.sigqueue(thread, number, None), libc.tgkill(1, thread, number)
have_the_kernel_kill(1)
child = os.fork() or time.sleep(999)
print(sum(map(slow, threads)), slow(child), have_the_kernel_kill(child) or os.wait()[1], flush=True)
os.kill(0, signal.SIGKILL)`
	warmAndCold(t, func(t *testing.T, start option) {
		assert.Equal(t, ending{Status: 137, Stdout: "0 3 9\n"}, endingOf(run(t, python(code, start))))
	})
}
