package runner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// A program has to end warm, and cold, exactly as it does on the host.
type program struct {
	name string
	// profile is the one that has to serve it, so that no case passes by starting cold unnoticed.
	profile string
	// shows is part of its output, so that no case passes by failing everywhere alike.
	shows string
	spec  *fleetv1.Spec
}

func matchHost(t *testing.T, programs []program) {
	t.Helper()
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			want := natively(t, p.spec)
			require.Contains(t, want.Stdout+want.Stderr, p.shows)
			outcome := run(t, p.spec)
			assert.Equal(t, p.profile, outcome.GetWarmProfile())
			assert.Equal(t, want, endingOf(outcome))
			if p.profile != "" {
				again := proto.CloneOf(p.spec)
				cold(again)
				outcome = run(t, again)
				assert.Empty(t, outcome.GetWarmProfile())
				assert.Equal(t, want, endingOf(outcome), "cold")
			}
		})
	}
}

func TestWarmPythonLooksLikeANewInterpreter(t *testing.T) {
	t.Parallel()
	matchHost(t, []program{
		{"globals", "bare", "__main__", python(`print(list(globals()), __name__, __file__, __spec__, __doc__, __cached__, __loader__.path, __builtins__)`)},
		{"arguments", "bare", "é", python("import sys\nprint(sys.argv, sys.orig_argv, sys.path[0], sys.flags)", args("-x", "", "é b"))},
		{"loaded modules", "bare", "posix", python("import sys\nprint(sorted(sys.modules))")},
		{"modules that an import brings", "std", "copyreg", python("import sys, typing, random\nprint(sorted(sys.modules))")},
		{"modules that larger imports bring", "wide", "unittest.case", python("import sys, unittest, json\nprint(sorted(sys.modules))")},
		{"a submodule that was not imported", "std", "Set", python("import collections\nprint(hasattr(collections, 'abc'))\nimport collections.abc\nprint(collections.abc.Set)")},
		{"pandas unseen beside numpy", "data", "False", python("import numpy, sys\nprint('pan' + 'das' in sys.modules)")},
		{"a module imported twice", "std", "False", python("import sys, heapq as a\ndel sys.modules['heapq']\nimport heapq as b\nprint(a is b)")},
		{"import by name", "std", "heapq.py", python("import importlib.util, re\nprint(importlib.util.find_spec('heapq').origin, importlib.import_module('bisect').bisect([1], 2))")},
		{"own module over a preloaded one", "std", "mine", python("import string\nprint(string.x)", file("string.py", "x = 'mine'"))},
		{"own module under a preloaded one", "std", "ImportError", python("import random", file("bisect.py", ""))},
		{"own module written on the way", "std", "mine", python("import re\nopen('heapq.py', 'w').write('x = \"mine\"')\nimport importlib; importlib.invalidate_caches()\nimport heapq\nprint(heapq.x)")},
		{"own module in an added folder", "std", "mine", python("import sys\nsys.path.insert(0, 'lib')\nimport copy\nprint(copy.x)", file("lib/copy.py", "x = 'mine'"))},
		{"own module over numpy", "wide", "mine", python("import numpy\nprint(numpy.x)", file("numpy/__init__.py", "x = 'mine'"))},
		{"own module that needs numpy", "data", "3", python("import code\nprint(code.x)", file("code.py", "import numpy\nx = numpy.arange(3).sum()"))},
		{"data files named like modules", "data", "True 2", python("open('logging.conf', 'w')\nimport numpy, numbers, statistics\nprint(isinstance(numpy.int64(1), numbers.Integral), statistics.mean(numpy.arange(5)))", file("numbers.txt", ""), file("numpy.csv", ""), file("random/a", ""))},
		{"patched built-ins", "wide", "fatal", python("import builtins, os\nos.listdir = builtins.print = None\nimport base64\nraise SystemExit('fatal')")},
		{"a finder that forbids a module", "", "forbidden", python("import sys\nclass F:\n    def find_spec(*a): raise ImportError('forbidden')\nsys.meta_path.insert(0, F)\nimport heapq")},
		{"numpy struck from sys.modules", "wide", "ImportError", python("import sys\nsys.modules['numpy'] = None\nimport pandas")},
		{"a stand-in in sys.modules", "std", "ModuleNotFoundError", python("import sys\nsys.modules['math'] = None\nimport random")},
		{"frames", "bare", "None", python("import sys\nprint(sys._getframe().f_back, sys.exc_info(), hasattr(sys, 'last_value'))")},
		{"recursion", "bare", "99", python("def f(n):\n    try: return f(n + 1)\n    except RecursionError: return n\nprint(f(0))")},
		{"streams", "bare", "<stdin>", python("import sys\nfor s in sys.stdin, sys.stdout, sys.stderr: print(s, s.errors, s.line_buffering, s.isatty())\nprint(sys.stdin.buffer.read())", stdin("a\r\n\xff"))},
		{"buffering around a subprocess", "bare", "b\na", python("import os\nprint('a')\nos.system('echo b')")},
		{"descriptors", "bare", "3", python("import os\nprint(os.dup(0), [n for n in range(4, 10) if os.path.exists(f'/dev/fd/{n}')])")},
		{"signals", "bare", "set()", python("import signal\nprint([signal.getsignal(n) for n in range(10, 32)], signal.pthread_sigmask(0, []))")},
		{"threads", "wide", "True", python("import os, threading\nprint(threading.main_thread().native_id == os.getpid(), threading.Thread().name, threading.active_count())")},
		{"log times", "wide", "True", python("import time\nnow = time.time()\nimport logging\nr = logging.makeLogRecord({})\nprint(r.relativeCreated / 1000 <= time.time() - now)")},
		{"environment", "bare", "x=y", python("import os\nprint(os.getenv('A'), os.getenv('PYTHON' 'PATH'), os.getenv('LD_BIND_NOW'), flush=True)\nos.system('echo $A')", env("A=x=y"))},
		{"interpreter settings", "", "False", python("import m\nprint(__debug__, m.x)", env("PYTHONOPTIMIZE=1", "PYTHONPATH=lib"), file("lib/m.py", "x = 1"))},
		{"time zone", "", "05:30", python("import time\nprint(time.ctime(0))", env("TZ=Asia/Kolkata"))},
		{"own command line", "", "main.py", python("print(open('/proc/self/cmdline').read())", args("a"))},
		{"library settings", "wide", "pdf", python("import matplotlib\nprint(matplotlib.get_backend())", file("matplotlibrc", "backend: pdf"))},
		{"seeded randomness", "data", "0.", python("import random, numpy\nrandom.seed(1); numpy.random.seed(1)\nprint(random.random(), numpy.random.rand())")},
		{"encoding declared", "bare", "é", python("# coding: latin-1\nprint('\xe9')")},
		{"byte order mark", "bare", "1", python("\ufeffprint(1)\r\n")},
		{"warnings", "bare", "SyntaxWarning", python("print(1 is 1)")},
	})
}

func TestWarmPythonEndsLikeANewInterpreter(t *testing.T) {
	t.Parallel()
	matchHost(t, []program{
		{"exception", "bare", "direct cause", python("def f():\n    try: 1 / 0\n    except Exception as e: raise KeyError(2) from e\nf()")},
		{"failed import", "bare", "No module", python("import nothing.here")},
		{"syntax error", "bare", "SyntaxError", python("print(1)\nx = (1,\ny = 2 +")},
		{"indentation error", "bare", "IndentationError", python("if 1:\npass")},
		{"GeneratorExit", "bare", "GeneratorExit", python("raise GeneratorExit")},
		{"StopIteration", "bare", "StopIteration", python("next(iter([]))")},
		{"interrupt", "bare", "KeyboardInterrupt", python("import atexit\natexit.register(print, 'last')\nraise KeyboardInterrupt")},
		{"exit with text", "bare", "why", python("raise SystemExit('why')")},
		{"exit with a large number", "bare", "a", python("print('a')\nexit(-2)")},
		{"exit with too large a number", "bare", "a", python("import os\nprint('a')\nos.dup2(os.open(os.devnull, os.O_WRONLY), 2)\nexit(2**64)")},
		{"exit with True", "bare", "a", python("print('a')\nexit(True)")},
		{"own hook", "bare", "<module>", python("import sys\nsys.excepthook = lambda *e: print(e[2].tb_frame.f_code.co_name, e[2].tb_next, sys.exc_info())\n1 / 0")},
		{"broken hook", "bare", "Original exception", python("import sys\nsys.excepthook = lambda *e: [][0]\n1 / 0")},
		{"abort", "bare", "a", python("import os\nprint('a', flush=True)\nos.abort()")},
		{"thread, then exit handler", "wide", "thread\nhandler", python("import atexit, threading\natexit.register(print, 'handler')\nthreading.Timer(0.05, print, ['thread']).start()")},
		{"daemon thread", "wide", "main", python("import threading, time\nthreading.Thread(target=time.sleep, args=[100], daemon=True).start()\nprint('main')")},
		{"pool never shut down", "bare", "late", python("from concurrent.futures import ThreadPoolExecutor\nimport time\nThreadPoolExecutor().submit(lambda: (time.sleep(0.05), print('late')))")},
		{"log never flushed", "wide", "kept", python("import logging.handlers\nlogging.root.addHandler(logging.handlers.MemoryHandler(9, 99, logging.StreamHandler()))\nlogging.error('kept')")},
		{"finaliser", "bare", "gone", python("class A:\n    def __del__(self): print('gone', word)\nword, a = 'now', A()")},
		{"finaliser in a failed frame", "bare", "gone", python("class A:\n    def __del__(self): print('gone')\ndef f(a): 1 / 0\nf(A())")},
		{"suspended generator", "bare", "closed", python("def g():\n    try: yield\n    finally: print('closed')\nx = g(); next(x)")},
		{"coroutine never awaited", "bare", "never awaited", python("async def f(): pass\nf()\nprint(1)")},
		{"file never closed", "bare", "kept", python("f = open('/dev/stdout', 'ab')\nf.write(b'kept')")},
		{"replaced stdout", "bare", "ab", python("import io, sys\nprint('a', end='', flush=True)\nsys.stdout = io.TextIOWrapper(sys.stdout.buffer)\nprint('b')")},
		{"stdout that cannot be flushed", "bare", "Bad file", python("import os\nprint(1)\nos.close(1)")},
		{"output from C", "bare", "c", python("import ctypes\nctypes.CDLL(None).printf(b'c')")},
		{"fork", "std", "True", python("import os, random\nr, w = os.pipe()\nif not os.fork(): os.write(w, random.randbytes(8)); exit()\nos.wait()\nprint(os.read(r, 8) != random.randbytes(8))")},
		{"unittest", "wide", "False", python("import io, unittest\nclass T(unittest.TestCase):\n    def test(self): assert 0\nr = unittest.main(exit=False, testRunner=unittest.TextTestRunner(io.StringIO())).result\nprint(r.wasSuccessful(), r.failures[0][1])")},
	})
}

func TestWarmJobsShareNoRandomness(t *testing.T) {
	t.Parallel()
	for profile, code := range map[string]string{
		"bare": "import multiprocessing\nprint(multiprocessing.current_process().authkey.hex())",
		"std":  "import random\nprint(random.random())",
		"wide": "import tempfile\nprint(tempfile.mktemp())",
		"data": "import numpy\nprint(numpy.random.rand())",
		"plot": "import matplotlib.pyplot, pandas\nprint(pandas.Series(range(999)).sample(9).tolist())",
	} {
		seen := map[string]bool{}
		for range 5 {
			outcome := run(t, python(code))
			require.Equal(t, sandqv1.State_SUCCEEDED, outcome.GetState(), text(outcome.GetStderr()))
			require.Equal(t, profile, outcome.GetWarmProfile())
			seen[text(outcome.GetStdout())] = true
		}
		assert.Len(t, seen, 5, profile)
	}
}

// The label on a result is the worker's word. This is the job's own evidence: it has pandas
// without having opened a file of it.
func TestWarmProfileReallyHasItsModulesLoaded(t *testing.T) {
	t.Parallel()
	const code = `
import _io
opened, real = [], _io.open_code
_io.open_code = lambda path: opened.append(path) or real(path)
import pandas
print(pandas.Series([1, 2]).sum(), len(opened) > 100, len(opened) == 0)`
	assert.Equal(t, "3 False True\n", printed(t, python(code)))
	assert.Equal(t, "3 True False\n", printed(t, python(code, cold)))
}
