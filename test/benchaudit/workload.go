//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

// The jobs come in runs: each is a batch, with a label of its own and one principal.
const (
	runs     = 100
	endUsers = 5000
	// One job in 1,000 is long enough to be stored as a blob, and the first of them ends so.
	longBytes  = 130 << 10
	longEnding = "# payroll\n"
)

var (
	languages = []string{"python", "javascript", "bash"}
	words     = strings.Fields(`account amount average balance batch bucket cache column count customer date delta edge entry error field
		frame graph group index item key label length limit line matrix node offset order parent path price queue range rate record region
		result row sample score segment series size stack state step table target text token total user value weight width window word`)
	statements = []string{
		"%s = [x * %d for x in %s if x]", "for i in range(len(%s) - %d):\n        %s.append(i)", "if len(%s) > %d:\n        return sorted(%s)",
		"%s += max(%d, sum(%s))", "while %s < %d:\n        %s.pop()", "print(f'{%s:>%d}', %s)", "assert %s != %d, 'bad %s'",
	}
)

func runOf(job int) int { return job * runs / *jobs }

// One principal has only the first run.
func principalOf(run int) string {
	if run == 0 {
		return "intern"
	}
	return fmt.Sprint("agent-", run%5)
}

// marker is text that only one job has.
func marker(job int) string {
	return fmt.Sprintf("%08x", rand.New(rand.NewPCG(1, uint64(job))).Uint32()) //nolint:gosec // The same each time.
}

// numbered makes the same job for the same number: a function, mostly of some 500 bytes, that no other job has.
func numbered(i int) *sandqv1.Job {
	random := rand.New(rand.NewPCG(2, uint64(i))) //nolint:gosec // The same each time.
	name := func() string { return words[random.IntN(len(words))] + "_" + words[random.IntN(len(words))] }
	var code strings.Builder
	fmt.Fprintf(&code, "def %s(%s, %s):  # request %s\n", name(), name(), name(), marker(i))
	for left := 4 + random.IntN(8); left > 0 || i%1000 == 1 && code.Len() < longBytes; left-- {
		fmt.Fprintf(&code, "    "+statements[random.IntN(len(statements))]+"\n", name(), random.IntN(1000), name())
	}
	switch {
	case i == 1:
		code.WriteString(longEnding)
	case i%10_000 == 7:
		code.WriteString("    while True: pass\n")
	case i%10 == 3:
		code.WriteString("    raise ValueError\n")
	}
	return &sandqv1.Job{
		Language: languages[max(0, i%20-17)], Code: code.String(), EndUser: fmt.Sprint("user-", i/8%endUsers),
		Labels: map[string]string{"run": fmt.Sprint(runOf(i)), "task": words[i%len(words)]}, Limits: &sandqv1.Limits{MemoryMb: 256},
	}
}

// pretend gives a job the outcome that its last line suggests, and executes nothing.
func pretend(_ context.Context, _ *fleetv1.Assignment, spec *fleetv1.Spec) (*fleetv1.Outcome, error) {
	code := spec.GetCode().GetInline()
	outcome := &fleetv1.Outcome{State: sandqv1.State_SUCCEEDED, Stdout: &fleetv1.Content{Inline: fmt.Appendf(nil, "%-40.40s", code), Size: 40}}
	if bytes.HasSuffix(code, []byte("pass\n")) {
		outcome.State, outcome.LimitHit = sandqv1.State_TIMED_OUT, sandqv1.Limit_WALL_TIME
	} else if bytes.HasSuffix(code, []byte("ValueError\n")) {
		outcome.State, outcome.ExitCode = sandqv1.State_FAILED, 1
	}
	return outcome, nil
}
