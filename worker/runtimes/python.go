package runtimes

import (
	"embed"
	"strings"

	"golang.org/x/sys/unix"
)

//go:embed python/*.py python/profiles/*.txt
var pythonFiles embed.FS

func pythonFile(name string) string {
	text, err := pythonFiles.ReadFile("python/" + name)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// pythonHookFolder holds sitecustomize.py, which answers pythonLastCalls.
const pythonHookFolder = "/opt/sandq"

var pythonLastCalls = []unix.Signal{63, 64}

func addPythonHook(env map[string]string) {
	env["PYTHONPATH"] = strings.TrimSuffix(pythonHookFolder+":"+env["PYTHONPATH"], ":")
}
