package runner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestOrdinaryProgramsRunAsOnTheHost(t *testing.T) {
	t.Parallel()
	megabyte := strings.Repeat("0123456789abcde\n", 1<<16)
	matchHost(t, []program{
		{"process pools", "bare", "[1, 2]", python(`
import multiprocessing as mp
from multiprocessing.shared_memory import SharedMemory
def grow(n): return n + 1
if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        with mp.get_context(method).Pool(2) as pool: print(pool.map(grow, [0, 1]))
    block = SharedMemory(create=True, size=4096); block.close(); block.unlink()`)},
		{"asyncio", "bare", "echo", python(`
import asyncio
async def reply(reader, writer): writer.write(await reader.read(4)); writer.close()
async def main():
    server = await asyncio.start_server(reply, "localhost", 0, family=2)
    reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
    writer.write(b"echo"); print(await reader.read(), await asyncio.to_thread(abs, -1))
    print(await (await asyncio.create_subprocess_exec("false")).wait())
asyncio.run(main())`)},
		{"sqlite", "bare", "[(1,)]", python("import sqlite3\nc = sqlite3.connect('a.db')\nc.executescript('pragma journal_mode=wal; create table t(x); insert into t values (1)')\nprint(c.execute('select * from t').fetchall())")},
		{"the system's tables", "wide", "True", python(`
import datetime, getpass, grp, locale, mimetypes, os, pathlib, pty, pwd, socket, ssl, tempfile, uuid, zoneinfo
print(getpass.getuser() == pwd.getpwuid(os.getuid()).pw_name, bool(grp.getgrgid(os.getgid())), os.access(pathlib.Path.home(), os.W_OK))
print(datetime.datetime(2030, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Oslo")), locale.getpreferredencoding(), mimetypes.guess_type("a.png"))
print(socket.getservbyname("https"), os.isatty(pty.openpty()[1]), tempfile.gettempdir(), uuid.uuid4().version, ssl.create_default_context().check_hostname)
os.setpgrp(); os.nice(1); os.mkfifo("fifo")`)},
		{"deep recursion in a thread", "wide", "50000", python("import sys, threading\nsys.setrecursionlimit(10**6); threading.stack_size(512 << 20)\nf = lambda n: n and 1 + f(n - 1)\nthreading.Thread(target=lambda: print(f(50000))).start()", limits(&sandqv1.Limits{MemoryMb: 128}))},
		{"pandas", "data", "dtype", python("import pandas as pd\nd = pd.read_csv('in/a.csv', parse_dates=['t'])\nprint(d.groupby(d.t.dt.year).n.mean(), d.describe(), d.to_json())\nd.nothing", file("in/a.csv", "t,n\n2030-01-01,1\n2030-02-01,4\n"))},
		{"scipy", "data", "2.0", python("import numpy as np, scipy.linalg, scipy.optimize\nprint(scipy.linalg.solve(np.eye(99) / 2, np.ones(99))[0], round(scipy.optimize.brentq(lambda x: x - 1, 0, 3), 3))\nnp.log(0)")},
		{"matplotlib", "plot", "agg", python("import hashlib, matplotlib.pyplot as plt\nprint(plt.get_fignums())\nplt.plot([2, 1]); plt.title('é'); plt.savefig('a.png'); plt.savefig('a.pdf')\nprint(hashlib.md5(open('a.png', 'rb').read()).hexdigest(), plt.get_backend())")},
		{"pytest", "wide", "1", python("import contextlib, io, pytest\nwith contextlib.redirect_stdout(io.StringIO()): code = pytest.main(['-q'])\nprint(int(code))", file("test_a.py", "def test_a(tmp_path): assert tmp_path.exists()\ndef test_b(): assert 0"))},
		{"much input and output", "bare", "ABCDE", python("import sys\nfor line in sys.stdin: print(line.upper(), end=''); print(line[0], file=sys.stderr)", stdin(megabyte))},
		{"node", "", "worker", spec("javascript", `
const fs = require("fs"), { Worker } = require("worker_threads"), { execSync } = require("child_process");
console.log(fs.readFileSync(0, "utf8"), process.argv.slice(2), "世界", execSync("echo a").toString(), require("crypto").randomBytes(2).length);
fs.promises.writeFile("a", "worker").then(() => new Worker("console.log(require('fs').readFileSync('a', 'utf8'))", { eval: true }));
process.exitCode = 3;`, stdin("in"), args("--x"))},
		{"shell plumbing", "", "141", bash(`
diff <(echo a) <(echo b); yes | head -1; echo "${PIPESTATUS[0]}"; echo warn > /dev/stderr
printf '#!/usr/bin/env bash\necho "$1"\n' > s; chmod +x s; ./s "$1"; cat <<< here | awk '{ print toupper($0) }'
printf 'a\0\377'; tar cf - s | tar tf -; t=$(mktemp -d); cp -a s "$t"; mv "$t"/s moved; rmdir "$t"; sync moved; exit 137`, args("a b"))},
		{"input left unread", "", "done", bash("echo done", stdin(megabyte))},
	})
}

func TestStandardInputCanBeReopened(t *testing.T) {
	t.Parallel()
	warmAndCold(t, func(t *testing.T, start option) {
		assert.Equal(t, "text\n", printed(t, python("print(open('/dev/stdin').read())", stdin("text"), start)))
	})
}

func TestJobEndsWithItsProcessAndNotItsPipes(t *testing.T) {
	t.Parallel()
	warmAndCold(t, func(t *testing.T, start option) {
		assert.Equal(t, "left\n", printed(t, python("import os\nos.system('setsid sleep 1000 &')\nprint('left')", start)))
	})
}

func TestLongestArgumentsArrive(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 127<<10)
	warmAndCold(t, func(t *testing.T, start option) {
		job := python("import os, sys\nprint(len(sys.argv[1]), len(os.environ['A']))", args(long), env("A="+long), start)
		assert.Equal(t, "130048 130048\n", printed(t, job))
	})
}

func TestThreadPoolsFollowTheJobsCPUs(t *testing.T) {
	t.Parallel()
	const code = `
import multiprocessing, numpy, os, subprocess
numpy.ones((500, 500)) @ numpy.ones((500, 500))
threads = len(os.listdir("/pr" "oc/self/task"))
with multiprocessing.Pool() as pool: print(os.cpu_count(), len(multiprocessing.active_children()), subprocess.getoutput("nproc"), threads <= os.cpu_count())`
	warmAndCold(t, func(t *testing.T, start option) {
		for _, cpus := range []int32{1, 2} {
			assert.Equal(t, fmt.Sprintln(cpus, cpus, cpus, "True"), printed(t, python(code, limits(&sandqv1.Limits{Cpus: cpus}), start)))
		}
	})
}

func TestNodeCollectsGarbageWithinTheJobsMemory(t *testing.T) {
	t.Parallel()
	keeping := func(arrays string) *fleetv1.Spec {
		code := "const k = []; for (let i = 0; i < 250; i++) k[i % " + arrays + "] = Array.from({length: 1e5}, (_, j) => ({j}))"
		return spec("javascript", code, limits(&sandqv1.Limits{MemoryMb: 256}))
	}
	printed(t, keeping("20"))
	assert.Equal(t, sandqv1.State_MEMORY_EXCEEDED, run(t, keeping("250")).GetState())
}
