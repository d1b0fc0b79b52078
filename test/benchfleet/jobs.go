//go:build linux

package main

import (
	"context"
	"fmt"
	"iter"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// numbered makes a job that prints a number of its own, so that a result given to the wrong job shows.
func numbered(i int) *sandqv1.Job {
	return &sandqv1.Job{Language: "python", Code: fmt.Sprintf("print(%d)", i), Limits: &sandqv1.Limits{MemoryMb: 256}}
}

func sequence(n int) iter.Seq2[*sandqv1.Job, error] {
	return func(yield func(*sandqv1.Job, error) bool) {
		for i := range n {
			if !yield(numbered(i), nil) {
				return
			}
		}
	}
}

func check(e *sandqv1.Execution, i int) error {
	if e.GetState() != sandqv1.State_SUCCEEDED || e.GetResult().GetStdout() != fmt.Sprintln(i) {
		return fmt.Errorf("job %d has the wrong result: %v", i, e)
	}
	return nil
}

// checkFirst reads the first n results of a sequence, and counts the workers that had a part in them.
func checkFirst(n int, results iter.Seq2[*sandqv1.Execution, error]) (used int, _ error) {
	i, names := 0, map[string]bool{}
	for e, err := range results {
		if err == nil {
			err = check(e, i)
		}
		names[e.GetWorker()] = true
		if i++; err != nil || i == n {
			return len(names), err
		}
	}
	return 0, fmt.Errorf("there are %d results of %d", i, n)
}

// load stores a whole batch.
func (s *site) load(ctx context.Context, jobs iter.Seq2[*sandqv1.Job, error]) (id string, err error) {
	batch, err := s.CreateBatch(ctx, "")
	if err != nil {
		return "", err
	}
	return batch.GetId(), s.AddJobs(ctx, batch, jobs)
}
