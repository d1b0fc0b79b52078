package check_test

import (
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var ceiling, _ = check.Ceiling(nil, nil)

func files(paths ...string) (inputs []*sandqv1.InputFile) {
	for _, path := range paths {
		inputs = append(inputs, &sandqv1.InputFile{Path: path})
	}
	return inputs
}

func numbered(count int, format string) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf(format, i))
	}
	return names
}

func TestEachMistakeNamesItsField(t *testing.T) {
	t.Parallel()
	long := func(n int) string { return strings.Repeat("x", n) }
	labels := map[string]string{}
	for _, name := range numbered(65, "%d") {
		labels[name] = ""
	}
	for field, jobs := range map[string][]*sandqv1.Job{
		"language":              {{Language: "cobol"}, {Language: long(1 << 20)}},
		"stdin_bytes":           {{Stdin: "a", StdinBytes: []byte("b")}},
		"max_attempts":          {{MaxAttempts: -1}, {MaxAttempts: 11}},
		"end_user":              {{EndUser: "a\x00"}, {EndUser: long(257)}},
		"labels":                {{Labels: labels}, {Labels: map[string]string{"": "a"}}},
		`labels["a"]`:           {{Labels: map[string]string{"a": "\x00"}}, {Labels: map[string]string{"a": long(1025)}}},
		`labels["\x00"] (name)`: {{Labels: map[string]string{"\x00": ""}}},
		"args[1]":               {{Args: []string{"", "\x00"}}, {Args: []string{"", long(128 << 10)}}},
		`env["A"]`:              {{Env: map[string]string{"A": "\x00"}}, {Env: map[string]string{"A": long(128<<10 - 2)}}},
		`env["A=B"]`:            {{Env: map[string]string{"A=B": ""}}},
		`env[""]`:               {{Env: map[string]string{"": "a"}}},
		"args and env":          {{Args: make([]string, 16385)}, {Args: slices.Repeat([]string{long(1024)}, 256), Env: map[string]string{"A": ""}}},
		"limits.wall_seconds":   {{Limits: &sandqv1.Limits{WallSeconds: math.NaN()}}, {Limits: &sandqv1.Limits{WallSeconds: 7*86400 + 1}}},
		"limits.cpu_seconds":    {{Limits: &sandqv1.Limits{CpuSeconds: math.Inf(1)}}},
		"limits.memory_mb":      {{Limits: &sandqv1.Limits{MemoryMb: -1}}},
		"limits.output_mb":      {{Limits: &sandqv1.Limits{OutputMb: sandqv1.MaxOutputMB + 1}}},
		"files":                 {{Files: files(numbered(1001, "%d")...)}, {Files: files(numbered(1000, long(200)+"/%0100d")...)}},
		"files[0]":              {{Files: []*sandqv1.InputFile{{Path: "a", Text: "a", FileId: "b"}}}},
		"outputs":               {{Outputs: numbered(65, "%d")}},
		"outputs[0]":            {{Outputs: []string{"["}}, {Outputs: []string{"../*"}}, {Outputs: []string{"/"}}, {Outputs: []string{strings.Repeat("{a,b}", 30)}}},
		"files[1].path": {
			{Files: files("a", "")}, {Files: files("a", "/b")}, {Files: files("a", "b/../c")}, {Files: files("a", "b\x00")},
			{Files: files("a", "b/")}, {Files: files("a", long(256))}, {Files: files("a", "./a")}, {Files: files("a", "a/b")},
			{Files: files("a", "main.py")}, {Files: files("a", "main.py/b")}, {Files: files("a", "./.sandq-x")},
		},
	} {
		for i, job := range jobs {
			if job.Language == "" {
				job.Language = "python"
			}
			_, err := check.Job(job, ceiling, builtIn)
			var fault *check.FieldError
			require.ErrorAs(t, err, &fault, "%s, case %d", field, i)
			require.Equal(t, field, fault.Field)
			require.Less(t, len(err.Error()), 300)
		}
	}
}

func TestDefaultsAreFilledInAndFormsMadeUniform(t *testing.T) {
	t.Parallel()
	spec, err := check.Job(&sandqv1.Job{
		Language: "Node", Env: map[string]string{"A0": "", "A": "x=y"}, Files: files("./a//b", "main.py"),
		Outputs: []string{"./out/", "*.{png,svg}"}, Limits: &sandqv1.Limits{WallSeconds: 1.5, Cpus: 2},
	}, ceiling, builtIn)
	require.NoError(t, err)
	require.Equal(t, []any{"javascript", int32(3), "a/b"}, []any{spec.Language, spec.Attempts, spec.Files[0].Path})
	require.Equal(t, []string{"A=x=y", "A0="}, spec.Env)
	require.Equal(t, []string{"out/**", "*.{png,svg}"}, spec.Outputs)
	want := &sandqv1.Limits{WallSeconds: 1.5, CpuSeconds: 3, MemoryMb: 1024, Cpus: 2, Processes: 256, DiskMb: 256, OutputMb: 16}
	require.Equal(t, want.String(), spec.Limits.String())
}

func TestNoCeilingAllowsAResultTooLargeToSend(t *testing.T) {
	t.Parallel()
	_, err := check.Ceiling(&sandqv1.Limits{OutputMb: sandqv1.MaxOutputMB + 1}, nil)
	require.ErrorContains(t, err, "ceiling.output_mb")
}

func TestAcceptedPathsCanAllBeCreatedInsideTheFolder(t *testing.T) {
	t.Parallel()
	element := rapid.SampledFrom([]string{"a", "a", "b", "ab", "é", "", ".", "..", "main.sh"})
	path := rapid.Map(rapid.SliceOfN(element, 1, 3), func(parts []string) string { return strings.Join(parts, "/") })
	rapid.Check(t, func(t *rapid.T) {
		spec, err := check.Job(&sandqv1.Job{Language: "bash", Files: files(rapid.SliceOfN(path, 1, 3).Draw(t, "paths")...)}, ceiling, builtIn)
		if err != nil {
			return
		}
		created := []string{"main.sh"}
		for _, file := range spec.GetFiles() {
			require.True(t, fs.ValidPath(file.Path) && file.Path != ".", file.Path)
			for _, other := range created {
				require.False(t, strings.HasPrefix(other+"/", file.Path+"/") || strings.HasPrefix(file.Path, other+"/"), "%s and %s", other, file.Path)
			}
			created = append(created, file.Path)
		}
	})
}
