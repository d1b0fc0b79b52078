//go:build linux

package main

import (
	"context"
	"fmt"
	"runtime"
)

// A reference is what the bare interpreter made of each job of a workload.
type reference struct {
	want []outcome
	// unsteady marks the jobs whose output differed between two of its runs, such as those that
	// print the time. Only their exit code can be checked.
	unsteady map[int]bool
}

func newReference(ctx context.Context, w *workload, bare contender) (*reference, error) {
	t, err := bare.run(ctx, w.take(2), pace{lanes: runtime.NumCPU()})
	if err != nil {
		return nil, err
	}
	r := &reference{want: t.outcomes[:len(w.jobs)], unsteady: map[int]bool{}}
	for i, again := range t.outcomes[len(w.jobs):] {
		if w.mustSucceed && again.exitCode != 0 {
			return nil, fmt.Errorf("job %d fails: %s", i+1, again.stderr)
		}
		if again.stdout != r.want[i].stdout {
			r.unsteady[i] = true
		}
	}
	return r, nil
}

// check judges the outcomes of some whole passes over the workload.
func (r *reference) check(outcomes []outcome, passes int) error {
	if len(outcomes) != passes*len(r.want) {
		return fmt.Errorf("%d results for %d jobs", len(outcomes), passes*len(r.want))
	}
	for i, got := range outcomes {
		i %= len(r.want)
		if want := r.want[i]; got.exitCode != want.exitCode || (got.stdout != want.stdout && !r.unsteady[i]) {
			return fmt.Errorf("job %d gave status %d and %.200q, but the bare interpreter gave %d and %.200q; standard error: %.1000q",
				i+1, got.exitCode, got.stdout, want.exitCode, want.stdout, got.stderr)
		}
	}
	return nil
}
