// Package runtimes owns how each language's jobs are started: the root that they see, their
// command and environment, and for Python the warm profiles.
package runtimes

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/worker/sandbox"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
)

// A Runtime is one language's interpreter.
type Runtime struct {
	language.Language
	// Path is the interpreter's, the same on the host and in a cell.
	Path string
	// Digest changes when the interpreter or the host's packages do.
	Digest string
	// VersionArgs make the interpreter print its version.
	VersionArgs []string
	// LastCalls: see sandbox.Job.
	LastCalls []unix.Signal

	// OutOfMemory is what the interpreter says as it aborts at a heap limit of its own.
	OutOfMemory string

	program string
	// flags come before the source.
	flags func(memoryMB int) []string
	// adjust has the last word on the environment.
	adjust func(env map[string]string)
}

var known = []Runtime{
	{
		Language: language.Python, program: "python3", VersionArgs: []string{"-c", "import sys; print(sys.version.split()[0])"},
		LastCalls: pythonLastCalls, adjust: addPythonHook,
	},
	{
		Language: language.JavaScript, program: "node", VersionArgs: []string{"-p", "process.versions.node"},
		flags: nodeFlags, OutOfMemory: "JavaScript heap out of memory",
	},
	{Language: language.Bash, program: "bash", VersionArgs: []string{"-c", `echo "${BASH_VERSION%%(*}"`}},
}

// nodeFlags sizes the heap, leaving room for the rest of Node. It would otherwise go by the host's
// memory, and collect garbage only after the job had been killed for it.
func nodeFlags(memoryMB int) []string {
	return []string{"--max-old-space-size=" + strconv.Itoa(memoryMB-min(memoryMB/2, 96+memoryMB/16))}
}

// Interpreters are looked for here, and never on PATH, where one may be a shim in somebody's home.
var systemFolders = []string{"/usr/bin", "/usr/local/bin"}

// Installed lists the runtimes that this host has.
func Installed() ([]Runtime, error) {
	var found []Runtime
	for _, r := range known {
		for _, folder := range systemFolders {
			path := filepath.Join(folder, r.program)
			if target, err := filepath.EvalSymlinks(path); err != nil || !strings.HasPrefix(target, "/usr/") {
				continue
			}
			digest, err := digestOf(path)
			if err != nil {
				return nil, fmt.Errorf("reading %s: %w", path, err)
			}
			r.Path, r.Digest = path, digest
			found = append(found, r)
			break
		}
	}
	return found, nil
}

// digestOf covers the host's list of packages, where it keeps one, and the interpreter's file.
func digestOf(interpreter string) (string, error) {
	info, err := os.Stat(interpreter)
	if err != nil {
		return "", err
	}
	packages, err := os.ReadFile("/var/lib/dpkg/status")
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	hash := sha256.New()
	_, _ = fmt.Fprintln(hash, interpreter, info.Size(), info.ModTime().Unix())
	for line := range strings.Lines(string(packages)) {
		if strings.HasPrefix(line, "Package: ") || strings.HasPrefix(line, "Version: ") {
			_, _ = io.WriteString(hash, line)
		}
	}
	return "sha256:" + hex.EncodeToString(hash.Sum(nil)), nil
}

// Command starts a job's source cold. env holds NAME=value, and wins over the defaults.
func (r *Runtime) Command(options, args, env []string, cpus, memoryMB int) sandbox.Command {
	values := map[string]string{
		"PATH": "/usr/bin:/bin:/usr/local/bin", "HOME": rootfs.HomeFolder, "USER": user, "LOGNAME": user, "LANG": "C.UTF-8",
	}
	for _, pair := range append(threadPools(cpus), env...) {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	if r.adjust != nil {
		r.adjust(values)
	}
	var flags []string
	if r.flags != nil {
		flags = r.flags(memoryMB)
	}
	command := sandbox.Command{Args: slices.Concat([]string{r.Path}, flags, options, []string{r.Source}, args)}
	for name, value := range values {
		command.Env = append(command.Env, name+"="+value)
	}
	slices.Sort(command.Env)
	return command
}

// threadPools keeps numerical libraries from starting a thread for each of the host's processors.
func threadPools(cpus int) []string { return []string{"OMP_NUM_THREADS=" + strconv.Itoa(cpus)} }
