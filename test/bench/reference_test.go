//go:build linux

package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var bare = contender{run: onePerProcess(bareCommand, true)}

func TestAWrongOrMissingResultIsNotTimed(t *testing.T) {
	t.Parallel()
	w := &workload{name: "test", jobs: []*sandqv1.Job{
		{Language: "bash", Code: "cat - in.txt; exit $1", Stdin: "a", Args: []string{"3"}, Files: []*sandqv1.InputFile{{Path: "in.txt", Text: "b"}}},
		{Language: "bash", Code: "date +%N"},
	}}
	r, err := newReference(t.Context(), w, bare)
	require.NoError(t, err)

	right, anything := outcome{exitCode: 3, stdout: "ab"}, outcome{stdout: "anything"}
	require.NoError(t, r.check([]outcome{right, anything, right, anything}, 2))
	require.ErrorContains(t, r.check([]outcome{right, anything}, 2), "2 results for 4 jobs")
	require.ErrorContains(t, r.check([]outcome{right, anything, {exitCode: 3, stdout: "a"}, anything}, 2), "job 1")
	require.ErrorContains(t, r.check([]outcome{right, {exitCode: 1}}, 1), "job 2")
}

func TestABuiltInWorkloadThatFailsEverywhereIsNotTimed(t *testing.T) {
	t.Parallel()
	_, err := newReference(t.Context(), generate("test", language.Bash, 1, "exit %d"), bare)
	require.ErrorContains(t, err, "job 1 fails")
}
