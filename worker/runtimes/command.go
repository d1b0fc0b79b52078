package runtimes

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	"github.com/sandq-dev/sandq/worker/sandbox"
	"github.com/sandq-dev/sandq/worker/sandbox/rootfs"
)

// BuildFolder is where in its folder a compiler leaves what it made, and where the program finds that.
const BuildFolder = ".build"

// A Size is how much of the machine a job has.
type Size struct{ CPUs, MemoryMB int }

// placeholder matches $NAME and ${NAME}. Any name but those in expand is left for a shell.
var placeholder = regexp.MustCompile(`\$(\w+|\{\w+\})`)

func (r *Runtime) expand(text string, size Size) string {
	if !strings.Contains(text, "$") {
		return text
	}
	return placeholder.ReplaceAllStringFunc(text, func(word string) string {
		switch strings.Trim(word, "${}") {
		case "SOURCE":
			return r.Source
		case "BUILD":
			return rootfs.JobFolder + "/" + BuildFolder
		case "PREPARED":
			return preparedFolder
		case "CPUS":
			return strconv.Itoa(size.CPUs)
		case "MEMORY_MB":
			return strconv.Itoa(size.MemoryMB)
		case "HEAP_MB":
			return strconv.Itoa(size.MemoryMB - min(size.MemoryMB/2, r.Heap.ReserveMB+size.MemoryMB/16))
		}
		return word
	})
}

// Command starts one of the runtime's commands cold. args follow its own words, and env, which
// holds NAME=value, wins over the runtime's. Neither is expanded.
func (r *Runtime) Command(words Command, args, env []string, size Size) sandbox.Command {
	var command sandbox.Command
	for _, word := range words {
		command.Args = append(command.Args, r.expand(word, size))
	}
	command.Args = append(command.Args, args...)
	values := maps.Clone(r.env)
	for name, value := range values {
		values[name] = r.expand(value, size)
	}
	setAll(values, env)
	if r.Language == language.Python.Name {
		addPythonHook(values)
	}
	for name, value := range values {
		command.Env = append(command.Env, name+"="+value)
	}
	slices.Sort(command.Env)
	return command
}

// RunWith is the Run command with options for its interpreter, which go before the source.
func (r *Runtime) RunWith(options []string) Command {
	at := max(1, slices.Index(r.Run, "$SOURCE"))
	return slices.Concat(r.Run[:at], options, r.Run[at:])
}

func setAll(values map[string]string, pairs []string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
}
