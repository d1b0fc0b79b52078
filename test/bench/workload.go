//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sandq-dev/sandq/internal/cli/batchfile"
	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

type workload struct {
	name string
	jobs []*sandqv1.Job
	// mustSucceed keeps a built-in workload from being timed while it fails alike everywhere.
	mustSucceed bool
	passes      int
}

// An interpreter is how the contenders other than sandq run a language.
type interpreter struct {
	path, source, comment string
	flags                 []string
}

var interpreters = map[string]interpreter{
	language.Python.Name:     {"/usr/bin/python3", language.Python.Source, "#", nil},
	language.JavaScript.Name: {"/usr/bin/node", language.JavaScript.Source, "//", nil},
	language.Bash.Name:       {"/usr/bin/bash", language.Bash.Source, "#", nil},
	language.CPP.Name:        {"/usr/bin/g++", language.CPP.Source, "//", []string{"-O2", "-pthread", "-fuse-ld=gold", "-o", built}},
}

const groupBy = `import pandas as pd
frame = pd.DataFrame({"group": [i %% 7 for i in range(1000)], "value": [i * %d for i in range(1000)]})
print(frame.groupby("group")["value"].sum().to_dict())`

func load(files []string) ([]*workload, error) {
	if len(files) == 0 {
		return []*workload{
			oneLiners("one-line Python programs", 100),
			generate("a small pandas job", language.Python, 8, groupBy),
			generate("trivial Bash", language.Bash, 100, "echo $((%d * 3))"),
			generate("trivial JavaScript", language.JavaScript, 32, "console.log(%d * 3)"),
			graded("C++, compiled and run on 20 cases", 20),
		}, nil
	}
	var workloads []*workload
	for _, path := range files {
		w, err := readWorkload(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		workloads = append(workloads, w)
	}
	return workloads, nil
}

func oneLiners(name string, count int) *workload {
	return generate(name, language.Python, count, "print(%d * 3)")
}

func generate(name string, l language.Language, count int, format string) *workload {
	w := &workload{name: name, mustSucceed: true}
	for i := range count {
		w.jobs = append(w.jobs, &sandqv1.Job{Language: l.Name, Code: fmt.Sprintf(format, i+1)})
	}
	return w
}

func readWorkload(path string) (*workload, error) {
	input, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	file, err := batchfile.Read(input)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	w := &workload{name: filepath.Base(path)}
	for job, err := range file.Jobs() {
		if err != nil {
			return nil, err
		}
		l, ok := language.Named(job.Language)
		if _, known := interpreters[l.Name]; !ok || !known || (l.Name == language.CPP.Name) != (job.Grading != nil) {
			return nil, fmt.Errorf("job %d, in %q: only Python, JavaScript and Bash without cases, and C++ with them, can be compared", len(w.jobs)+1, job.Language)
		}
		job.Language, job.RequestId = l.Name, ""
		w.jobs = append(w.jobs, job)
	}
	if len(w.jobs) == 0 {
		return nil, errors.New("it holds no jobs")
	}
	return w, nil
}

// take returns the jobs so many times over. Each pass ends in a comment of its own, so that no
// contender sees a program twice and could gain by remembering it.
func (w *workload) take(passes int) []*sandqv1.Job {
	var jobs []*sandqv1.Job
	for range passes {
		w.passes++
		for _, job := range w.jobs {
			job = proto.CloneOf(job)
			job.Code += fmt.Sprintf("\n%s pass %d\n", interpreters[job.Language].comment, w.passes)
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// command is a job's command line, to run in its folder.
func command(job *sandqv1.Job) []string {
	if job.Language == built {
		return []string{"./" + built}
	}
	i := interpreters[job.Language]
	return slices.Concat([]string{i.path}, i.flags, []string{i.source}, job.Args)
}

// environment holds BLAS to one thread, as sandq does for a job with one CPU: starting a pool
// would count against the others.
func environment(job *sandqv1.Job) []string {
	env := []string{"PATH=/usr/bin:/bin", "HOME=/tmp", "LANG=C.UTF-8", "OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"}
	for name, value := range job.Env {
		env = append(env, name+"="+value)
	}
	return env
}

// folder is the content of a job's folder, by path.
func folder(job *sandqv1.Job) map[string]string {
	files := map[string]string{interpreters[job.Language].source: job.Code}
	for _, file := range job.Files {
		files[file.Path] = file.Text + string(file.Data)
	}
	return files
}

func stdin(job *sandqv1.Job) string { return job.Stdin + string(job.StdinBytes) }
