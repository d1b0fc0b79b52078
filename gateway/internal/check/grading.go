package check

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/internal/language"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const defaultTolerance = 1e-6

// HumanEval and the data sets modelled on it keep the name of the function to check in another column.
var (
	definesCheck = regexp.MustCompile(`(?m)^def check\(candidate\b`)
	namesCheck   = regexp.MustCompile(`\bcheck *[(,)]|= *check\b`)
)

func testCode(job *sandqv1.Job, runtime *fleetv1.Runtime) error {
	switch code, lang := job.GetTestCode(), runtime.GetLanguage(); {
	case code == "":
	case lang != language.Python.Name && lang != language.JavaScript.Name:
		return Faultf("test_code", "is only for python and javascript; grade %s with grading.cases", lang)
	case strings.TrimSpace(code) == "":
		return Faultf("test_code", "is blank, and would pass any program; give the tests")
	case definesCheck.MatchString(code) && len(namesCheck.FindAllStringIndex(code, 2)) < 2:
		return Faultf("test_code", "never calls its check(candidate), and would pass any program; end it with check(THE_FUNCTION)")
	}
	return nil
}

// grading needs the spec's limits, arguments and environment.
func grading(job *sandqv1.Job, spec *fleetv1.Spec, ceiling *sandqv1.Limits, runtimes *Runtimes) (*fleetv1.Grading, []*fleetv1.Case, error) {
	given := job.GetGrading()
	if given == nil {
		return nil, nil, nil
	}
	g := &fleetv1.Grading{Comparison: given.GetComparison(), StopAtFirstFailure: given.GetStopAtFirstFailure()}
	var cases []*fleetv1.Case
	var faults [3]error
	g.Tolerance, faults[0] = tolerance(given)
	g.Checker, faults[1] = checker(given.GetChecker(), spec.GetLimits(), ceiling, runtimes)
	cases, faults[2] = allCases(job, spec, ceiling)
	if err := cmp.Or(besideCases(job), cmp.Or(faults[:]...)); err != nil {
		return nil, nil, err
	}
	var wall float64
	for _, c := range cases {
		wall += cmp.Or(c.GetLimits(), spec.GetLimits()).GetWallSeconds() + g.GetChecker().GetLimits().GetWallSeconds()
		g.MemoryMb = max(g.GetMemoryMb(), c.GetLimits().GetMemoryMb())
	}
	// A sum of tenths may come out a little above what it should be.
	if most := ceiling.GetWallSeconds(); wall > most*(1+1e-9) {
		remedy := "limits.wall_seconds, which is for each case"
		if g.GetChecker() != nil {
			remedy += ", and grading.checker.limits.wall_seconds, which counts for each too"
		}
		return nil, nil, &FieldError{Field: "grading.cases", PastCeiling: true, Problem: fmt.Sprintf(
			"may take %s seconds together, past your tenant's ceiling of %s; send fewer, or lower %s", decimal(wall), decimal(most), remedy)}
	}
	return g, cases, nil
}

func besideCases(job *sandqv1.Job) error {
	const clash = "is set along with grading; "
	switch {
	case job.GetTestCode() != "":
		return Faultf("test_code", clash+"grade in only one way")
	case job.GetStdin() != "" || len(job.GetStdinBytes()) > 0:
		return Faultf("stdin", clash+"give each case its own")
	case len(job.GetOutputs()) > 0:
		return Faultf("outputs", clash+"leave it out, since cases return no files")
	case job.GetCheckpoint() != nil:
		return Faultf("checkpoint", clash+"leave it out, since each case starts clean")
	case len(job.GetVolumes()) > 0:
		return Faultf("volumes", clash+"give what the cases read as files")
	}
	return nil
}

func tolerance(g *sandqv1.Grading) (float64, error) {
	given, comparison := g.GetTolerance(), g.GetComparison()
	switch {
	case sandqv1.Comparison_name[int32(comparison)] == "":
		return 0, Faultf("grading.comparison", "%d is unknown; give EXACT, TOKENS or FLOATS, or leave it out", comparison)
	case g.GetChecker() != nil && comparison != sandqv1.Comparison_COMPARISON_UNSPECIFIED:
		return 0, Faultf("grading.comparison", "is set along with a checker, which judges in its place; set only one")
	case comparison != sandqv1.Comparison_FLOATS && given != 0:
		return 0, Faultf("grading.tolerance", "is only for the comparison FLOATS; set that, or leave this out")
	case comparison != sandqv1.Comparison_FLOATS:
		return 0, nil
	case given < 0 || math.IsNaN(given) || math.IsInf(given, 0):
		return 0, Faultf("grading.tolerance", "is %s; give a positive number, or 0 for the default of %s", decimal(given), decimal(defaultTolerance))
	}
	return cmp.Or(given, defaultTolerance), nil
}

func checker(given *sandqv1.Checker, job, ceiling *sandqv1.Limits, runtimes *Runtimes) (*fleetv1.Checker, error) {
	const prefix = "grading.checker."
	if given == nil {
		return nil, nil //nolint:nilnil // As in a Spec.
	}
	if strings.TrimSpace(given.GetCode()) == "" {
		return nil, Faultf(prefix+"code", "is missing, and an empty checker would pass every answer; give its source")
	}
	runtime, err := runtimes.choose(prefix, given.GetLanguage(), given.GetRuntime())
	if err != nil {
		return nil, err
	}
	limits, err := partLimits(prefix+"limits.", given.GetLimits(), defaultLimits, job, ceiling)
	if err != nil {
		return nil, err
	}
	compiler, err := compile(nil, runtime, job, ceiling)
	return &fleetv1.Checker{Runtime: runtime.GetName(), Limits: limits, CompileLimits: compiler.GetLimits()}, err
}

func allCases(job *sandqv1.Job, spec *fleetv1.Spec, ceiling *sandqv1.Limits) ([]*fleetv1.Case, error) {
	given := job.GetGrading().GetCases()
	if len(given) == 0 || len(given) > sandqv1.MaxCases {
		return nil, Faultf("grading.cases", "there are %d; give 1 to %d", len(given), sandqv1.MaxCases)
	}
	shared := slices.Concat(spec.GetArgs(), spec.GetEnv())
	room := maxAllWordBytes
	for _, word := range shared {
		room -= len(word)
	}
	cases := make([]*fleetv1.Case, len(given))
	for i, c := range given {
		prefix := fmt.Sprintf("grading.cases[%d].", i)
		total, err := arguments(prefix+"args", c.GetArgs())
		switch {
		case err != nil:
			return nil, err
		case total > room || len(shared)+len(c.GetArgs()) > maxWords:
			return nil, Faultf(prefix+"args", "with the job's args and env, are past %d KiB or %d entries; give the rest in stdin", maxAllWordBytes>>10, maxWords)
		case c.GetStdin() != "" && len(c.GetStdinBytes()) > 0:
			return nil, Faultf(prefix+"stdin_bytes", "is set along with stdin; set only one")
		case c.GetExpectedStdout() != "" && len(c.GetExpectedStdoutBytes()) > 0:
			return nil, Faultf(prefix+"expected_stdout_bytes", "is set along with expected_stdout; set only one")
		}
		cases[i] = &fleetv1.Case{
			Stdin: Either(c.GetStdin(), c.GetStdinBytes()), Args: c.GetArgs(), ExpectedStdout: Either(c.GetExpectedStdout(), c.GetExpectedStdoutBytes()),
		}
		if c.GetLimits() == nil {
			continue
		}
		if cases[i].Limits, err = caseLimits(prefix+"limits.", c.GetLimits(), job.GetLimits(), spec.GetLimits(), ceiling); err != nil {
			return nil, err
		}
	}
	return cases, nil
}

// caseLimits lets processor time follow a case's own wall time, unless the job asked for some.
func caseLimits(prefix string, asked, jobAsked, job, ceiling *sandqv1.Limits) (*sandqv1.Limits, error) {
	if asked.GetDiskMb() != 0 && asked.GetDiskMb() != job.GetDiskMb() {
		return nil, Faultf(prefix+"disk_mb", "is always the job's; set limits.disk_mb instead")
	}
	own := &sandqv1.Limits{CpuSeconds: jobAsked.GetCpuSeconds()}
	proto.Merge(own, asked)
	limits, err := partLimits(prefix, own, job, job, ceiling)
	if err != nil {
		return nil, err
	}
	limits.Cpus, limits.DiskMb = 0, 0
	return limits, nil
}
