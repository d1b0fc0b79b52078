package runner

import (
	"fmt"

	"google.golang.org/protobuf/types/known/durationpb"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/worker/sandbox"
)

// verdict tells how a job ended. Its output is attached apart.
func verdict(result *sandbox.Result, limits *sandqv1.Limits) *fleetv1.Outcome {
	return judge(result, limits, "the job", "limits")
}

// judge is verdict for any process, given what a message calls it and its limits.
func judge(result *sandbox.Result, limits *sandqv1.Limits, who, limitsName string) *fleetv1.Outcome {
	outcome := &fleetv1.Outcome{
		State:           sandqv1.State_FAILED,
		ExitCode:        int32(result.Status.ExitStatus()),
		WallTime:        durationpb.New(result.Wall),
		CpuTime:         durationpb.New(result.CPU),
		PeakMemoryBytes: result.PeakMemoryBytes,
	}
	if result.Status.Signaled() {
		outcome.Signal = int32(result.Status.Signal())
		outcome.ExitCode = 128 + outcome.GetSignal()
	}
	hit := func(state sandqv1.State, limit sandqv1.Limit, what, field string, value any) {
		outcome.State, outcome.LimitHit = state, limit
		outcome.Message = fmt.Sprintf("%s %s (%s.%s is %v)", who, what, limitsName, field, value)
	}
	switch ending := result.Ending; {
	case ending == sandbox.Cancelled:
		outcome.State, outcome.Message = sandqv1.State_CANCELLED, who+" was cancelled while it ran"
	case ending == sandbox.WallExceeded:
		hit(sandqv1.State_TIMED_OUT, sandqv1.Limit_WALL_TIME, "ran out of time", "wall_seconds", limits.GetWallSeconds())
	case ending == sandbox.CPUExceeded:
		hit(sandqv1.State_TIMED_OUT, sandqv1.Limit_CPU_TIME, "ran out of processor time", "cpu_seconds", limits.GetCpuSeconds())
	case ending == sandbox.MemoryExceeded:
		hit(sandqv1.State_MEMORY_EXCEEDED, sandqv1.Limit_MEMORY, "ran out of memory", "memory_mb", limits.GetMemoryMb())
	case ending == sandbox.OutputExceeded:
		hit(sandqv1.State_OUTPUT_EXCEEDED, sandqv1.Limit_OUTPUT, "printed too much", "output_mb", limits.GetOutputMb())
	case result.Status == 0:
		outcome.State = sandqv1.State_SUCCEEDED
	case result.DiskFull:
		hit(sandqv1.State_FAILED, sandqv1.Limit_DISK, "filled its disk", "disk_mb", limits.GetDiskMb())
	}
	// Whatever a job comes to after it is refused a process, that is the likely cause.
	if result.ForkRefused && outcome.GetState() == sandqv1.State_FAILED {
		hit(sandqv1.State_FAILED, sandqv1.Limit_PROCESSES, "was refused a process or thread", "processes", limits.GetProcesses())
	}
	return outcome
}

func addMessage(outcome *fleetv1.Outcome, clause string) {
	if outcome.GetMessage() != "" {
		outcome.Message += "; "
	}
	outcome.Message += clause
}

func cancelledUnstarted() *fleetv1.Outcome {
	return fleetv1.Unrun(sandqv1.State_CANCELLED, "the job was cancelled before it started")
}
