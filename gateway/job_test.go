//go:build linux

package gateway

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// An approver decides by GetJob, so a field that is added to Job has to come back from it.
func TestGetJobLeavesNothingOut(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.setPolicy("network: {allow: [example.com]}")
	must(r.api.SetSecret(r.admin, &sandqv1.SetSecretRequest{Name: "TOKEN", Value: "a long enough value"}))(t)
	limits := &sandqv1.Limits{WallSeconds: 2, CpuSeconds: 3, MemoryMb: 64, Cpus: 1, Processes: 9, DiskMb: 8, OutputMb: 1}
	jobs := []*sandqv1.Job{{
		Language: "python", Code: strings.Repeat("print(1)\n", 20_000), TestCode: "assert 1", Stdin: "in", Args: []string{"-x"},
		Env: map[string]string{"A": "b=c"}, Labels: map[string]string{"a": "b"}, WorkerLabels: map[string]string{"a": "1", "b": "2"},
		Files:   []*sandqv1.InputFile{{Path: "a", Text: "a", Executable: true}, {Path: "b", Data: []byte{0xff}}, {Path: "empty"}},
		Outputs: []string{"*.png"}, Limits: limits, EndUser: "u", MaxAttempts: 2, ColdStart: true, RequireApproval: true,
		Checkpoint: &sandqv1.CheckpointOptions{IntervalSeconds: 5, GraceSeconds: 2}, Volumes: []*sandqv1.VolumeMount{{Name: "v"}},
		Hosts: []string{"example.com"}, Secrets: []string{"TOKEN"},
	}, {
		Language: "bash", StdinBytes: []byte{0xff}, Limits: limits, MaxAttempts: 1, Outputs: []string{"**"},
		OutputSchema: must(structpb.NewStruct(map[string]any{"type": "object"}))(t),
	}, {
		Language: "c", Limits: limits, MaxAttempts: 1, Compile: &sandqv1.CompileOptions{Flags: []string{"-O3"}, Limits: limits},
		Grading: &sandqv1.Grading{
			StopAtFirstFailure: true, Checker: &sandqv1.Checker{Runtime: "bash", Code: "true", Limits: limits},
			Cases: []*sandqv1.Case{{Stdin: "1", Args: []string{"a"}, ExpectedStdoutBytes: []byte{0xff}}},
		},
	}}
	all := &sandqv1.Job{}
	for _, job := range jobs {
		requireSame(t, job, must(r.api.GetJob(r.admin, &sandqv1.GetJobRequest{Id: r.submit(job)}))(t))
		proto.Merge(all, job)
	}
	// A request id changes nothing of what runs, and the other two need a fleet.
	exempt := []protoreflect.Name{"request_id", "runtime", "session_id"}
	for i, fields := 0, all.ProtoReflect().Descriptor().Fields(); i < fields.Len(); i++ {
		require.True(t, all.ProtoReflect().Has(fields.Get(i)) || slices.Contains(exempt, fields.Get(i).Name()), fields.Get(i).Name())
	}
}
