package sandboxfusion

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	defaultTimeoutSeconds = 10
	// verl gives up 10 s after the two timeouts. The rest is for the way here and back.
	slackSeconds   = 8
	patientSeconds = 3600

	// A job that names no outputs returns them all, so one that wants none names this.
	noFile = ".none"

	testFile  = "test_code.py"
	runPytest = `import pytest
raise SystemExit(pytest.main(["-p", "no:cacheprovider", "` + testFile + `"]))
`
)

var (
	// The protocol has a compile step for these. That of TypeScript counts as part of its run.
	compiled = []string{"c", "cpp", "go", "java", "rust"}

	globSyntax = regexp.MustCompile(`[*?[\]{}\\]`)
)

// A request is the body of POST /run_code. A field that is null keeps its default.
type request struct {
	Code           *string           `json:"code"`
	Language       string            `json:"language"`
	Stdin          string            `json:"stdin"`
	CompileTimeout *float64          `json:"compile_timeout"`
	RunTimeout     float64           `json:"run_timeout"`
	MemoryMB       float64           `json:"memory_limit_MB"`
	Files          map[string][]byte `json:"files"`
	FetchFiles     []string          `json:"fetch_files"`
}

func parseRequest(body []byte) (*request, error) {
	r := &request{RunTimeout: defaultTimeoutSeconds}
	err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\uFEFF")), r)
	switch {
	case err != nil:
		return nil, fmt.Errorf("the body is not a request to run code: %w", err)
	case r.Code == nil || r.Language == "":
		return nil, errors.New("give both code and language")
	case r.RunTimeout <= 0 || r.compileSeconds() <= 0:
		return nil, errors.New("run_timeout and compile_timeout are seconds, and must be above 0")
	}
	return r, nil
}

func (r *request) compileSeconds() float64 {
	if r.CompileTimeout == nil {
		return defaultTimeoutSeconds
	}
	return *r.CompileTimeout
}

// waitSeconds is how long its client will wait for an answer. verl always gives both timeouts.
// tinker-cookbook gives only one, waits for 100 minutes, and does not try again.
func (r *request) waitSeconds() float64 {
	if r.CompileTimeout == nil {
		return r.RunTimeout + patientSeconds
	}
	return r.RunTimeout + *r.CompileTimeout + slackSeconds
}

func (r *request) job() *sandqv1.Job {
	job := &sandqv1.Job{
		Language: r.Language, Code: *r.Code, Stdin: r.Stdin, Outputs: r.globs(),
		Limits: &sandqv1.Limits{WallSeconds: r.RunTimeout, MemoryMb: int32(min(max(math.Ceil(r.MemoryMB), 0), math.MaxInt32))},
	}
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		if data := r.Files[name]; data != nil {
			job.Files = append(job.Files, &sandqv1.InputFile{Path: name, Data: data})
		}
	}
	if known, _ := language.Named(r.Language); slices.Contains(compiled, known.Name) {
		job.Compile = &sandqv1.CompileOptions{Limits: &sandqv1.Limits{WallSeconds: r.compileSeconds()}}
	}
	if r.Language == "pytest" {
		job.Language, job.Code = "python", runPytest
		job.Files = append(job.Files, &sandqv1.InputFile{Path: testFile, Text: *r.Code})
	}
	return job
}

// globs match the files to fetch. One outside the job's folder is as good as missing.
func (r *request) globs() []string {
	var globs []string
	for _, name := range r.FetchFiles {
		if name = path.Clean(name); fs.ValidPath(name) && name != "." {
			globs = append(globs, globSyntax.ReplaceAllString(name, `\$0`))
		}
	}
	switch {
	case len(globs) == 0:
		return []string{noFile}
	case len(globs) > check.MaxGlobs:
		return []string{"**"}
	}
	return globs
}
