package python

import (
	"strings"
	"sync"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/flow"
)

var dialect = sync.OnceValue(func() *flow.Dialect {
	return &flow.Dialect{
		Language: language.Python.Name,
		Command:  "python3",
		Roles: flow.Table(map[flow.Role][]string{
			flow.Inert:   {"multiprocessing.shared_memory.SharedMemory.unlink"},
			flow.Deletes: {"os: remove unlink rmdir removedirs", "shutil.rmtree", "pathlib.Path: unlink rmdir"},
			flow.Forks: {
				"os: fork forkpty", "pty.fork", "concurrent.futures.ProcessPoolExecutor",
				"multiprocessing: Process Pool Manager get_context",
			},
			flow.RunsLine: {
				"os: system popen", "pty.spawn", "asyncio.create_subprocess_shell",
				"subprocess: run call check_call check_output Popen getoutput getstatusoutput",
			},
			flow.RunsHidden: {
				"os: execl execle execlp execlpe execv execve execvp execvpe posix_spawn posix_spawnp",
				"os: spawnl spawnle spawnlp spawnlpe spawnv spawnve spawnvp spawnvpe",
				"asyncio.create_subprocess_exec _posixsubprocess.fork_exec subprocess._fork_exec",
			},
			flow.Evaluates:   {"eval exec compile", "cProfile: run runctx", "profile: run runctx", "pdb: run runeval"},
			flow.LoadsScript: {"runpy.run_path"},
			flow.LoadsHidden: {
				"code: interact InteractiveInterpreter InteractiveConsole", "types.CodeType",
				"importlib.util.spec_from_file_location", "importlib.machinery: SourceFileLoader SourcelessFileLoader",
			},
			flow.Imports:      {"__import__ runpy.run_module", "importlib: import_module __import__"},
			flow.HoldsModules: {"sys.modules"},
			flow.Gets:         {"getattr inspect.getattr_static"},
			flow.Passes:       {"shlex.split importlib.reload"},
			flow.Globals:      {"globals vars"},
			flow.Interpreter:  {"sys.executable"},
		}),
		// A path is seldom made where it is deleted.
		Methods: flow.Table(map[flow.Role][]string{
			flow.Deletes:    {"unlink rmdir rmtree"},
			flow.RunsHidden: {"subprocess_exec subprocess_shell"},
		}),
		Same: map[string]string{
			"posix": "os", "posixpath": "os.path", "pathlib.PosixPath": "pathlib.Path",
			"asyncio.subprocess.create_subprocess_shell":     "asyncio.create_subprocess_shell",
			"asyncio.subprocess.create_subprocess_exec":      "asyncio.create_subprocess_exec",
			"multiprocessing.pool.Pool":                      "multiprocessing.Pool",
			"multiprocessing.context.Process":                "multiprocessing.Process",
			"concurrent.futures.process.ProcessPoolExecutor": "concurrent.futures.ProcessPoolExecutor",
		},
		Members: map[string]string{
			"__dict__": ".", "builtins": "", "__builtins__": "",
			"os": "os", "_os": "os", "sys": "sys", "_sys": "sys", "shutil": "shutil", "_shutil": "shutil",
		},
	}
})

// predefined holds the names that mean something without having been bound: the built-in functions,
// and the modules that matter most, in case code that was not analysed imported them.
var predefined = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for name := range strings.FieldsSeq(`__builtins__ __import__ abs aiter all anext any ascii bin bool breakpoint bytearray bytes
		callable chr classmethod compile complex delattr dict dir divmod enumerate eval exec exit filter float format frozenset
		getattr globals hasattr hash help hex id input int isinstance issubclass iter len list locals map max memoryview min next
		object oct open ord pow print property quit range repr reversed round set setattr slice sorted staticmethod str sum super
		tuple type vars zip os shutil subprocess sys`) {
		names[name] = true
	}
	return names
})
