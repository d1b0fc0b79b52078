package check_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var (
	builtIn = check.NewRuntimes(nil, true)
	offered = check.NewRuntimes([]*fleetv1.Runtime{
		{Name: "python", Language: "python"}, {Name: "c", Language: "c", Compiled: true}, {Name: "ml", Language: "python"},
		{Name: "ruby3", Language: "ruby", Source: "main.rb"}, {Name: "lua1", Language: "lua"}, {Name: "lua2", Language: "lua"},
	}, false)
)

func checkJSON(t *testing.T, members string) (*check.Checked, error) {
	t.Helper()
	job := &sandqv1.Job{}
	require.NoError(t, protojson.Unmarshal([]byte("{"+members+"}"), job), members)
	return check.Job(job, ceiling, offered)
}

func TestALanguageOrARuntimeIsEnough(t *testing.T) {
	t.Parallel()
	for members, want := range map[string][2]string{
		`"runtime": "ML"`: {"python", "ml"}, `"language": "py", "runtime": "ml"`: {"python", "ml"},
		`"runtime": "py"`: {"python", ""}, `"language": "Ruby"`: {"ruby", "ruby3"},
	} {
		spec, err := checkJSON(t, members)
		require.NoError(t, err)
		require.Equal(t, want, [2]string{spec.Language, spec.Runtime})
	}
}

func TestEachMistakeInGradingOrARuntimeNamesItsField(t *testing.T) {
	t.Parallel()
	const c, graded = `"language": "c", `, `"language": "python", "grading": {"cases": [{}]`
	for _, row := range [][2]string{
		{``, "language: is missing"},
		{`"language": "rust"`, "language: \"rust\" is unknown to every worker; give one of c, python, or as the runtime lua1 (lua), lua2"},
		{`"runtime": "none"`, "runtime: "},
		{`"language": "lua"`, "runtime: is missing"},
		{c + `"runtime": "ml"`, "language: "},
		{`"language": "ruby", "files": [{"path": "main.rb"}]`, "files[0].path: "},
		{`"runtime": "ml", "compile": {"flags": ["-O"]}`, "compile: "},
		{c + `"compile": {"flags": ["\u0000"]}`, "compile.flags[0]: "},
		{c + `"compile": {"flags": ["` + strings.Repeat("x", 17<<10) + `"]}`, "compile.flags: "},
		{c + `"compile": {"limits": {"cpus": 2}}`, "compile.limits.cpus: "},
		{c + `"compile": {"limits": {"memory_mb": 9999999}}`, "compile.limits.memory_mb: "},
		{c + `"test_code": "1"`, "test_code: "},
		{`"language": "python", "test_code": " \n"`, "test_code: is blank"},
		{`"language": "python", "test_code": "def check(candidate):\n  assert candidate(1) # check it"`, "test_code: never calls"},
		{c + `"grading": {}`, "grading.cases: "},
		{c + `"grading": {"cases": [{"stdin": "a", "stdin_bytes": "YQ=="}]}`, "grading.cases[0].stdin_bytes: "},
		{c + `"grading": {"cases": [{"expected_stdout": "a", "expected_stdout_bytes": "YQ=="}]}`, "grading.cases[0].expected_stdout_bytes: "},
		{c + `"grading": {"cases": [{}, {"args": ["\u0000"]}]}`, "grading.cases[1].args[0]: "},
		{c + `"grading": {"cases": [{"limits": {"disk_mb": 1}}]}`, "grading.cases[0].limits.disk_mb: "},
		{c + `"grading": {"cases": [{"limits": {"wall_seconds": -1}}]}`, "grading.cases[0].limits.wall_seconds: "},
		{c + `"limits": {"wall_seconds": 400000}, "grading": {"cases": [{}, {}]}`, "grading.cases: may take 800000 seconds"},
		{graded + `, "checker": {"language": "c", "code": "1", "limits": {"wall_seconds": 604800}}}`, "grading.cases: may take 604830 seconds"},
		{graded + `}, "test_code": "1"`, "test_code: "},
		{graded + `}, "stdin": "1"`, "stdin: "},
		{graded + `}, "outputs": ["*"]`, "outputs: "},
		{graded + `}, "checkpoint": {}`, "checkpoint: "},
		{graded + `}, "volumes": [{"name": "v"}]`, "volumes: "},
		{graded + `, "comparison": 9}`, "grading.comparison: "},
		{graded + `, "tolerance": 0.1}`, "grading.tolerance: "},
		{graded + `, "comparison": "FLOATS", "tolerance": "NaN"}`, "grading.tolerance: "},
		{graded + `, "comparison": "EXACT", "checker": {"language": "c", "code": "1"}}`, "grading.comparison: "},
		{graded + `, "checker": {"language": "c"}}`, "grading.checker.code: "},
		{graded + `, "checker": {"runtime": "none", "code": "1"}}`, "grading.checker.runtime: "},
	} {
		_, err := checkJSON(t, row[0])
		require.Error(t, err, row[0])
		require.True(t, strings.HasPrefix(err.Error(), row[1]), "%s gives %v", row[0], err)
	}
}

func TestACaseKeepsWhatItDoesNotSetAndIsNeverALongJob(t *testing.T) {
	t.Parallel()
	spec, err := checkJSON(t, `"language": "c", "limits": {"wall_seconds": 400, "memory_mb": 64, "cpus": 2},
		"grading": {"comparison": "FLOATS", "cases": [{}, {"limits": {"wall_seconds": 1000, "memory_mb": 2000}}]}`)
	require.NoError(t, err)
	require.Nil(t, spec.Saving)
	require.Nil(t, spec.Cases[0].Limits)
	want := &sandqv1.Limits{WallSeconds: 1000, CpuSeconds: 2000, MemoryMb: 2000, Processes: 256, OutputMb: 16}
	require.Equal(t, want.String(), spec.Cases[1].Limits.String())
	require.EqualValues(t, 2000, spec.NeedMemoryMB())
	require.InDelta(t, -6, math.Log10(spec.Grading.Tolerance), 1e-9)
}

func TestACheckersTightLimitsAreNotItsCompilers(t *testing.T) {
	t.Parallel()
	spec, err := checkJSON(t, `"language": "python", "limits": {"memory_mb": 64},
		"grading": {"cases": [{}], "checker": {"language": "c", "code": "1", "limits": {"wall_seconds": 1, "memory_mb": 64}}}`)
	require.NoError(t, err)
	require.InDelta(t, sandqv1.DefaultCompileLimits().WallSeconds, spec.Grading.Checker.CompileLimits.WallSeconds, 0)
	require.Equal(t, sandqv1.DefaultCompileLimits().MemoryMb, spec.NeedMemoryMB())
}

func TestTheMostCasesPassWithEveryDefault(t *testing.T) {
	t.Parallel()
	grading := &sandqv1.Grading{Cases: slices.Repeat([]*sandqv1.Case{{}}, sandqv1.MaxCases), Checker: &sandqv1.Checker{Language: "c", Code: "1"}}
	job := &sandqv1.Job{Language: "c", Grading: grading}
	_, err := check.Job(job, ceiling, offered)
	require.NoError(t, err)
	grading.Cases = append(grading.Cases, &sandqv1.Case{})
	_, err = check.Job(job, ceiling, offered)
	require.ErrorContains(t, err, "there are 10001")
}
