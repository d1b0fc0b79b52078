package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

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

// A Checked job has a Spec that is complete but for its contents and trees, with files in the job's order.
type Checked struct {
	*fleetv1.Spec
	// Cases are for Grading.Cases to hold.
	Cases []*fleetv1.Case
	// Schema is for OutputSchema to hold.
	Schema   []byte
	Attempts int32
}

// Job checks all of a job but its request id, which a batch does not consult.
func Job(job *sandqv1.Job, ceiling *sandqv1.Limits, runtimes *Runtimes) (*Checked, error) {
	if size := proto.Size(job); size > sandqv1.MaxJobBytes {
		return nil, Oversize(int64(size))
	}
	runtime, err := runtimes.choose("", job.GetLanguage(), job.GetRuntime())
	if err != nil {
		return nil, err
	}
	if job.GetStdin() != "" && len(job.GetStdinBytes()) > 0 {
		return nil, Faultf("stdin_bytes", "is set along with stdin; set only one")
	}
	spec := &fleetv1.Spec{Language: runtime.GetLanguage(), Args: job.GetArgs(), ColdStart: job.GetColdStart()}
	if runtime.GetName() != runtime.GetLanguage() {
		spec.Runtime = runtime.GetName()
	}
	checked := &Checked{Spec: spec, Attempts: cmp.Or(job.GetMaxAttempts(), defaultAttempts)}
	if checked.Attempts < 0 || checked.Attempts > maxAttempts {
		return nil, Faultf("max_attempts", "is %d; give 1 to %d, or 0 for the default", checked.Attempts, maxAttempts)
	}
	var faults [8]error
	spec.Limits, faults[0] = Limits(job.GetLimits(), ceiling)
	spec.Env, faults[1] = words(job.GetArgs(), job.GetEnv())
	spec.Files, faults[2] = inputFiles(job.GetFiles(), runtime.GetSource())
	spec.Outputs, faults[3] = globs(job.GetOutputs())
	spec.Compile, faults[4] = compile(job.GetCompile(), runtime, spec.GetLimits(), ceiling)
	spec.Grading, checked.Cases, faults[5] = grading(job, spec, ceiling, runtimes)
	spec.Saving, spec.Folders, faults[6] = folders(job, spec.Long())
	checked.Schema, faults[7] = outputSchema(job)
	if spec.WorkerLabels, err = fleetv1.JoinLabels(job.GetWorkerLabels()); err != nil {
		return nil, Faultf("worker_labels", "%v", err)
	}
	if err := cmp.Or(cmp.Or(faults[:]...), checked.access(job), testCode(job, runtime), Labels(job.GetLabels()), EndUser(job.GetEndUser())); err != nil {
		return nil, err
	}
	return checked, nil
}

// Oversize refuses a job of the given size.
func Oversize(size int64) error {
	return Faultf("job", "is %d bytes, past the limit of %d MiB; upload large content as a file and give its file_id",
		size, sandqv1.MaxJobBytes>>20)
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
	total, err := arguments("args", args)
	if err != nil {
		return nil, err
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

// arguments checks each of a list, and returns how many bytes they hold.
func arguments(field string, args []string) (total int, err error) {
	for i, arg := range args {
		if err := Text(fmt.Sprintf("%s[%d]", field, i), arg, maxWordBytes); err != nil {
			return 0, err
		}
		total += len(arg)
	}
	return total, nil
}

// Either gives the bytes of a value that may be sent as text or as bytes.
func Either(text string, data []byte) []byte {
	if text != "" {
		return []byte(text)
	}
	return data
}
