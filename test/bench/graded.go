//go:build linux

package main

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// built is what the other contenders' compiler makes, and the language of a step that runs it.
const built = "main"

const multiplier = `#include <iostream>
int main() { long n; std::cin >> n; std::cout << n * %d << "\n"; }`

func graded(name string, cases int) *workload {
	w := generate(name, language.CPP, runtime.NumCPU(), multiplier)
	for i, job := range w.jobs {
		job.Grading = &sandqv1.Grading{}
		for n := range cases {
			job.Grading.Cases = append(job.Grading.Cases, &sandqv1.Case{Stdin: fmt.Sprint(n), ExpectedStdout: fmt.Sprintln(n * (i + 1))})
		}
	}
	return w
}

// inSteps runs a job as a contender without grading has to: compiled once, and then each case in a
// sandbox of its own. The cases' outputs are joined.
func inSteps(job *sandqv1.Job, run func(*sandqv1.Job) (outcome, error)) (outcome, error) {
	last, err := run(job)
	var printed strings.Builder
	printed.WriteString(last.stdout)
	for _, c := range job.GetGrading().GetCases() {
		if err != nil || last.exitCode != 0 {
			break
		}
		last, err = run(&sandqv1.Job{Language: built, Stdin: c.Stdin})
		printed.WriteString(last.stdout)
	}
	last.stdout = printed.String()
	return last, err
}
