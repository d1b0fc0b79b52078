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

// ownPython are the files that every root has. The others are the fork server's.
var ownPython = []string{"sitecustomize.py", "sandq_shown.py", "sandq_display.py", "sandq_calls.py", "sandq_session.py"}

// ShownFile is where in its home a Python job leaves what it showed: see sandq_shown.py.
const ShownFile = ".sandq-shown"

// sitecustomize.py answers these signals.
var pythonLastCalls = []unix.Signal{63, 64}

// Flushing tells how a Python job comes to hand over what it prints: by a signal, which most
// processes ignore, or else as env tells it. A long job prints line by line.
func (t Traits) Flushing(long bool) (signal unix.Signal, env []string) {
	switch {
	case long:
		return 0, []string{"SANDQ_FLUSH=lines"}
	// Python resumes a call that a signal cuts short, but with these a job might notice it.
	case t.Unread || t.mentions("pause", "ctypes", "cffi", "SIGURG", "getsignal", "set_wakeup_fd"):
		return 0, []string{"SANDQ_FLUSH=never"}
	}
	return unix.SIGURG, nil
}

func addPythonHook(env map[string]string) {
	env["PYTHONPATH"] = strings.TrimSuffix(ownFolder+":"+env["PYTHONPATH"], ":")
}
