package sandboxfusion

import (
	"github.com/sandq-dev/sandq/internal/language"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

type reply struct {
	Status   string            `json:"status"`
	Message  string            `json:"message"`
	Compile  *step             `json:"compile_result"`
	Run      *step             `json:"run_result"`
	Executor string            `json:"executor_pod_name"`
	Files    map[string][]byte `json:"files"`
	// ExecutionID is sandq's addition, by which to find the run in the audit trail.
	ExecutionID string `json:"execution_id"`
}

// A step is a run of the compiler or of the program.
type step struct {
	Status     string  `json:"status"`
	Seconds    float64 `json:"execution_time"`
	ReturnCode *int32  `json:"return_code"`
	Stdout     string  `json:"stdout"`
	Stderr     string  `json:"stderr"`
}

// replyTo translates a verdict on the program, or the reason why it was not run.
func replyTo(e *sandqv1.Execution) *reply {
	r := e.GetResult()
	answer := &reply{Status: "Failed", Message: r.GetMessage(), Executor: e.GetWorker(), Files: map[string][]byte{}, ExecutionID: e.GetId()}
	if c := r.GetCompile(); c != nil {
		answer.Compile = &step{Status: "Finished", Seconds: c.GetWallSeconds(), ReturnCode: new(c.GetExitCode()), Stderr: c.GetOutput()}
	}
	last := answer.Compile
	switch e.GetState() {
	case sandqv1.State_REJECTED:
		answer.Status = "SandboxError"
		return answer
	case sandqv1.State_COMPILE_FAILED:
	default:
		answer.Run = &step{Status: "Finished", Seconds: r.GetWallSeconds(), ReturnCode: new(r.GetExitCode()), Stdout: r.GetStdout(), Stderr: r.GetStderr()}
		last = answer.Run
	}
	switch hit := r.GetLimitHit(); {
	case e.GetState() == sandqv1.State_SUCCEEDED:
		answer.Status = "Success"
	case hit == sandqv1.Limit_WALL_TIME || hit == sandqv1.Limit_CPU_TIME:
		last.Status, last.ReturnCode = "TimeLimitExceeded", nil
	case *last.ReturnCode == 0: // It passed a limit, and exited before it could be stopped.
		last.ReturnCode = new(int32(1))
	}
	if e.GetLanguage() == language.TypeScript.Name {
		answer.Compile, answer.Run = nil, last
	}
	return answer
}
