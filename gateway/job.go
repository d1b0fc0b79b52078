package gateway

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// An input file's id is like an output file's, with this before its index.
const inputMark = "in"

func (s *service) GetJob(ctx context.Context, request *sandqv1.GetJobRequest) (*sandqv1.Job, error) {
	id, err := readID("execution", request.GetId())
	if err != nil {
		return nil, err
	}
	stored, err := s.store.Job(ctx, callerOf(ctx).scope, id)
	if err != nil {
		return nil, err
	}
	u := &unpacker{load: func(content *fleetv1.Content) ([]byte, error) { return s.load(ctx, content) }}
	job := u.job(stored)
	return job, u.err
}

// inputFile finds a file that GetJob named.
func (f *fileFinder) inputFile(ctx context.Context, execution uuid.UUID, index int) (*fleetv1.Content, error) {
	job, err := f.store.Job(ctx, f.executions, execution)
	if err != nil {
		return nil, err
	}
	if files := job.Spec.GetFiles(); index < len(files) {
		return files[index].GetContent(), nil
	}
	return nil, fmt.Errorf("input file %d of %s: %w", index, execution, store.ErrNotFound)
}

// An unpacker turns a submission back into a job. It stops loading at its first error.
type unpacker struct {
	load func(*fleetv1.Content) ([]byte, error)
	err  error
}

func (u *unpacker) bytes(content *fleetv1.Content) (data []byte) {
	if u.err == nil {
		data, u.err = u.load(content)
	}
	return data
}

func (u *unpacker) job(stored *store.Submission) *sandqv1.Job {
	spec := stored.Spec
	job := &sandqv1.Job{
		Language: stored.Language, Labels: stored.Labels, EndUser: stored.EndUser, MaxAttempts: stored.MaxAttempts,
		Code: string(u.bytes(spec.GetCode())), TestCode: string(u.bytes(spec.GetTestCode())),
		Runtime: spec.GetRuntime(), Args: spec.GetArgs(), Env: assignments(spec.GetEnv()), Outputs: spec.GetOutputs(),
		Limits: spec.GetLimits(), ColdStart: spec.GetColdStart(), Hosts: spec.GetHosts(), Secrets: spec.GetSecrets(),
		WorkerLabels:    assignments(strings.Split(spec.GetWorkerLabels(), ",")),
		Files:           u.files(stored),
		Grading:         u.grading(spec.GetGrading()),
		RequireApproval: slices.ContainsFunc(spec.GetFindings(), func(f *sandqv1.Finding) bool { return f.GetRule() == askedRule }),
	}
	job.Stdin, job.StdinBytes = textOrBytes(u.bytes(spec.GetStdin()))
	job.Checkpoint, job.Volumes = mounts(spec)
	if c := spec.GetCompile(); c != nil {
		job.Compile = &sandqv1.CompileOptions{Flags: c.GetFlags(), Limits: c.GetLimits()}
	}
	if session, err := uuid.FromBytes(spec.GetSessionId()); err == nil {
		job.SessionId = session.String()
	}
	if schema := u.bytes(spec.GetOutputSchema()); len(schema) > 0 && u.err == nil {
		job.OutputSchema = &structpb.Struct{}
		u.err = protojson.Unmarshal(schema, job.OutputSchema)
	}
	return job
}

func (u *unpacker) files(stored *store.Submission) (files []*sandqv1.InputFile) {
	room := int64(sandqv1.MaxJobBytes)
	for i, file := range stored.Spec.GetFiles() {
		input := &sandqv1.InputFile{Path: file.GetPath(), Executable: file.GetExecutable()}
		if size := file.GetContent().GetSize(); size <= room {
			room -= size
			input.Text, input.Data = textOrBytes(u.bytes(file.GetContent()))
		} else {
			input.FileId = stored.ID.String() + "." + inputMark + strconv.Itoa(i)
		}
		files = append(files, input)
	}
	return files
}

func (u *unpacker) grading(g *fleetv1.Grading) *sandqv1.Grading {
	if g == nil {
		return nil
	}
	grading := &sandqv1.Grading{Comparison: g.GetComparison(), Tolerance: g.GetTolerance(), StopAtFirstFailure: g.GetStopAtFirstFailure()}
	if c := g.GetChecker(); c != nil {
		grading.Checker = &sandqv1.Checker{Runtime: c.GetRuntime(), Code: string(u.bytes(c.GetCode())), Limits: c.GetLimits()}
	}
	stored := &fleetv1.Cases{}
	if encoded := u.bytes(g.GetCases()); u.err == nil {
		u.err = proto.Unmarshal(encoded, stored)
	}
	for _, c := range stored.GetCases() {
		given := &sandqv1.Case{Args: c.GetArgs(), Limits: c.GetLimits()}
		given.Stdin, given.StdinBytes = textOrBytes(c.GetStdin())
		given.ExpectedStdout, given.ExpectedStdoutBytes = textOrBytes(c.GetExpectedStdout())
		grading.Cases = append(grading.Cases, given)
	}
	return grading
}

func mounts(spec *fleetv1.Spec) (checkpoint *sandqv1.CheckpointOptions, volumes []*sandqv1.VolumeMount) {
	for _, folder := range spec.GetFolders() {
		if name := folder.GetVolume(); name != "" {
			volumes = append(volumes, &sandqv1.VolumeMount{Name: name, ReadOnly: folder.GetReadOnly()})
			continue
		}
		saving := spec.GetSaving()
		checkpoint = &sandqv1.CheckpointOptions{IntervalSeconds: saving.GetInterval().AsDuration().Seconds(), GraceSeconds: saving.GetGrace().AsDuration().Seconds()}
		if tree := folder.GetTree(); tree != nil {
			checkpoint.From = "sha256:" + hex.EncodeToString(tree.GetDigest())
		}
	}
	return checkpoint, volumes
}

// assignments reads items of the form NAME=value.
func assignments(items []string) map[string]string {
	values := map[string]string{}
	for _, item := range items {
		if name, value, found := strings.Cut(item, "="); found {
			values[name] = value
		}
	}
	return values
}
