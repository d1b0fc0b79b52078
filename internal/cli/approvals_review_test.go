package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

func TestAReviewLeavesOutNoSourceAndNoMarker(t *testing.T) {
	t.Parallel()
	execution := &sandqv1.Execution{Findings: []*sandqv1.Finding{
		{Rule: "theirs", File: "a.js", Line: 1}, {Rule: "tests", File: "test_code", Line: 1}, {Rule: "own", File: "solution.py", Line: 2},
	}}
	job := &sandqv1.Job{Language: "python", Code: "first\nsecond\n", Files: []*sandqv1.InputFile{
		{Path: "a.js", Data: []byte("/*\x00\xff*/ module()")},
		{Path: "tool", Data: []byte("#!/bin/sh\nscript\n#\x00\xff")},
		{Path: "a.png", Data: []byte("picture\x00\xff")},
	}}
	var shown strings.Builder
	require.NoError(t, printForReview(&shown, execution, job))
	assert.Regexp(t, `1 \| first\n +2 \| second\n +\^ .*"own"`, shown.String())
	assert.Regexp(t, `module\(\)\n +\^ .*"theirs"`, shown.String())
	assert.Contains(t, shown.String(), "2 | script")
	assert.NotContains(t, shown.String(), "picture")
}
