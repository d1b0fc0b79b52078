package sandboxfusion

import (
	"context"
	"errors"
	"io"
	"path"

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
func replyTo(language string, e *sandqv1.Execution) *reply {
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
	if language == "typescript" {
		answer.Compile, answer.Run = nil, last
	}
	return answer
}

// fetch adds the files asked for: as the job left them, or as they were given if it wrote nothing there.
func (h *handler) fetch(ctx context.Context, asked *request, result *sandqv1.Result, files map[string][]byte) (err error) {
	written := map[string]*sandqv1.OutputFile{}
	for _, file := range result.GetFiles() {
		written[file.GetPath()] = file
	}
	for _, name := range asked.FetchFiles {
		file := written[path.Clean(name)]
		switch {
		case file == nil && asked.Files[name] != nil:
			files[name] = asked.Files[name]
		case file == nil || files[name] != nil:
		case int64(len(file.GetData())) == file.GetSize():
			files[name] = append([]byte{}, file.GetData()...) // An empty one is not null.
		default:
			if files[name], err = h.download(ctx, file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *handler) download(ctx context.Context, file *sandqv1.OutputFile) ([]byte, error) {
	stream, err := h.api.DownloadFile(ctx, &sandqv1.DownloadFileRequest{Id: file.GetFileId()})
	data := make([]byte, 0, file.GetSize())
	for err == nil {
		var chunk *sandqv1.FileChunk
		chunk, err = stream.Recv()
		data = append(data, chunk.GetData()...)
	}
	if errors.Is(err, io.EOF) {
		return data, nil
	}
	return nil, err
}
