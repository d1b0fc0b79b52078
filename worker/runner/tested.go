package runner

import (
	"bytes"
	"errors"
	"slices"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/grading"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// A trial is a job's test code, and whether that ran to its end.
type trial struct {
	proof  string
	proven bool
}

// newTrial makes src run its code and then the job's tests. Without any it gives nil.
func newTrial(in *inputs, spec *fleetv1.Spec, src *source) (*trial, error) {
	if spec.GetTestCode().GetSize() == 0 {
		return nil, nil //nolint:nilnil // A nil trial is one that every job passes.
	}
	solution, solutionErr := in.load(spec.GetCode())
	code, codeErr := in.load(spec.GetTestCode())
	if err := errors.Join(solutionErr, codeErr); err != nil {
		return nil, err
	}
	tests, err := grading.NewTests(spec.GetLanguage(), solution, code)
	if err != nil {
		return nil, err
	}
	src.code, src.options = riding(tests.Source), tests.Flags
	src.files = append(slices.Clip(src.files), &fleetv1.File{Path: tests.Helper, Content: riding(tests.HelperData)})
	return &trial{proof: tests.Proof}, nil
}

// watch has the job's folder searched for the proof, and cleared of what the harness did there.
func (t *trial) watch(job *sandbox.Job, source string) {
	if t == nil {
		return
	}
	collect := job.Collect
	job.Collect = func(folder *sandbox.Folder) error {
		t.proven = folder.Take(t.proof)
		if folder.Take(source); collect == nil {
			return nil
		}
		return collect(folder)
	}
}

func (t *trial) judge(outcome *fleetv1.Outcome) {
	if t != nil && !t.proven && outcome.GetState() == sandqv1.State_SUCCEEDED {
		outcome.State, outcome.Message = sandqv1.State_FAILED, "the program exited with status 0, but its tests had not run to their end"
	}
}

func riding(data []byte) *fleetv1.Content {
	return &fleetv1.Content{Inline: data, Size: int64(len(data))}
}

func (in *inputs) load(content *fleetv1.Content) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, content.GetSize()))
	err := in.content(content).Write(data)
	return data.Bytes(), err
}
