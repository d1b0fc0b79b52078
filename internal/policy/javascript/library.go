package javascript

import (
	"sync"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/internal/policy/flow"
)

var dialect = sync.OnceValue(func() *flow.Dialect {
	return &flow.Dialect{
		Language: language.JavaScript.Name,
		Command:  "node",
		Importer: "require",
		Roles: flow.Table(map[flow.Role][]string{
			flow.Inert:       {"Function: prototype name length", "require: main resolve cache"},
			flow.Deletes:     {"fs: rm rmSync rmdir rmdirSync unlink unlinkSync", "fs.promises: rm rmdir unlink"},
			flow.Forks:       {"cluster.fork"},
			flow.RunsLine:    {"child_process: exec execSync"},
			flow.RunsProgram: {"child_process: spawn spawnSync execFile execFileSync"},
			flow.RunsHidden:  {"child_process.ChildProcess process.execve"},
			flow.RunsScript:  {"child_process.fork"},
			flow.Evaluates:   {"eval", "vm: Script compileFunction runInContext runInNewContext runInThisContext"},
			flow.LoadsHidden: {
				"Function Function.prototype.constructor", "vm: SourceTextModule createScript", "module._compile",
				"process: binding _linkedBinding dlopen", "repl.start",
			},
			flow.LoadsScript:   {"worker_threads.Worker"},
			flow.Imports:       {"import require module._load process.getBuiltinModule"},
			flow.MakesImporter: {"module.createRequire"},
			flow.Gets:          {"Reflect.get"},
			flow.Passes:        {"util.promisify Object.create Object.freeze Promise.resolve Promise.all"},
			flow.Interpreter:   {"process.execPath"},
		}),
		Methods: flow.Table(map[flow.Role][]string{
			flow.Deletes:     {"rmSync rmdirSync unlinkSync unlink rmdir"},
			flow.RunsLine:    {"execSync"},
			flow.RunsProgram: {"spawnSync execFileSync execFile"},
		}),
		Same: map[string]string{
			"globalThis": "", "global": "", "process.mainModule": "module", "module.parent": "module",
			"module.constructor": "module", "module.Module": "module",
		},
		Members: map[string]string{"default": ".", "require": "require"},
	}
})
