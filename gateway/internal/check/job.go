package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	maxLabels          = 64
	maxLabelNameBytes  = 128
	maxLabelValueBytes = 1024
	maxEndUserBytes    = 256
	maxRequestIDBytes  = 128

	defaultAttempts = 3
	maxAttempts     = 10

	// Linux refuses to start a program with a longer argument or variable.
	maxWordBytes    = 128<<10 - 1
	maxWords        = 16384
	maxAllWordBytes = 256 << 10
)

// ErrTooManyValues refuses a request before it is decoded.
var ErrTooManyValues = fmt.Errorf("the request holds over %d fields and list items; send fewer at once", sandqv1.MaxRequestValues)

// Job checks all of a job but its request id, which a batch does not consult. It returns a Spec
// that is complete but for its contents and trees, with files in the job's order, and the attempts allowed.
func Job(job *sandqv1.Job, ceiling *sandqv1.Limits) (spec *fleetv1.Spec, attempts int32, err error) {
	if size := proto.Size(job); size > sandqv1.MaxJobBytes {
		return nil, 0, Oversize(int64(size))
	}
	lang, err := Language(job.GetLanguage())
	if err != nil {
		return nil, 0, err
	}
	if job.GetStdin() != "" && len(job.GetStdinBytes()) > 0 {
		return nil, 0, Faultf("stdin_bytes", "is set along with stdin; set only one")
	}
	if attempts = cmp.Or(job.GetMaxAttempts(), defaultAttempts); attempts < 0 || attempts > maxAttempts {
		return nil, 0, Faultf("max_attempts", "is %d; give 1 to %d, or 0 for the default", attempts, maxAttempts)
	}
	spec = &fleetv1.Spec{Language: lang.Name, Args: job.GetArgs(), ColdStart: job.GetColdStart()}
	var faults [5]error
	spec.Limits, faults[0] = Limits(job.GetLimits(), ceiling)
	spec.Env, faults[1] = words(job.GetArgs(), job.GetEnv())
	spec.Files, faults[2] = inputFiles(job.GetFiles(), lang.Source)
	spec.Outputs, faults[3] = globs(job.GetOutputs())
	spec.Saving, spec.Folders, faults[4] = folders(job, spec.Long())
	if spec.WorkerLabels, err = fleetv1.JoinLabels(job.GetWorkerLabels()); err != nil {
		return nil, 0, Faultf("worker_labels", "%v", err)
	}
	if err := cmp.Or(cmp.Or(faults[:]...), Labels(job.GetLabels()), EndUser(job.GetEndUser())); err != nil {
		return nil, 0, err
	}
	return spec, attempts, nil
}

// Oversize refuses a job of the given size.
func Oversize(size int64) error {
	return Faultf("job", "is %d bytes, past the limit of %d MiB; upload large content as a file and give its file_id",
		size, sandqv1.MaxJobBytes>>20)
}

// Language finds a language by its name or an alias.
func Language(name string) (language.Language, error) {
	lang, known := language.Named(name)
	if known {
		return lang, nil
	}
	choices := strings.Join(language.Names(), ", ")
	if name == "" {
		return lang, Faultf("language", "is missing; give one of %s", choices)
	}
	return lang, Faultf("language", "%s is unknown; give one of %s", Quote(name), choices)
}

// Labels checks a job's labels, or those that a listing asks for.
func Labels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return Faultf("labels", "there are %d; give at most %d", len(labels), maxLabels)
	}
	for name, value := range labels {
		if name == "" {
			return Faultf("labels", "one has an empty name; name it")
		}
		field := "labels[" + Quote(name) + "]"
		if err := cmp.Or(Text(field+" (name)", name, maxLabelNameBytes), Text(field, value, maxLabelValueBytes)); err != nil {
			return err
		}
	}
	return nil
}

// EndUser checks the name of whom a caller acts for.
func EndUser(name string) error {
	return Text("end_user", name, maxEndUserBytes)
}

// RequestID checks a request id.
func RequestID(id string) error {
	return Text("request_id", id, maxRequestIDBytes)
}

// words checks what the program is started with, and returns its environment as NAME=value.
func words(args []string, variables map[string]string) (env []string, err error) {
	if count := len(args) + len(variables); count > maxWords {
		return nil, Faultf("args and env", "have %d entries; give at most %d, and the rest in a file", count, maxWords)
	}
	total := 0
	for i, arg := range args {
		if err := Text(fmt.Sprintf("args[%d]", i), arg, maxWordBytes); err != nil {
			return nil, err
		}
		total += len(arg)
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		field, variable := "env["+Quote(name)+"]", name+"="+variables[name]
		if name == "" || strings.Contains(name, "=") {
			return nil, Faultf(field, `is not a variable's name; give one that is not empty and has no "="`)
		}
		if err := Text(field, variable, maxWordBytes); err != nil {
			return nil, err
		}
		env, total = append(env, variable), total+len(variable)
	}
	if total > maxAllWordBytes {
		return nil, Faultf("args and env", "hold %d bytes; give at most %d KiB, and the rest in stdin or a file", total, maxAllWordBytes>>10)
	}
	return env, nil
}
