package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	// Hosts commonly give up on a call after a minute.
	patienceSeconds = 50
	cancelTimeout   = 5 * time.Second
)

var runCodeTool = mcp.Tool{
	Name: "run_code", Title: "Run code",
	Description: "Runs a program in a sandbox and returns its output, with plots (plt.show()) and the images that it saved. " +
		"Without session_id each run starts afresh, so print what you want to see. " +
		"With session_id, Python keeps its variables, Bash runs in the same folder, and the last expression's value comes back. " +
		"There is no network unless you name hosts. list_packages tells what is installed.",
	Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)},
}

type runCodeInput struct {
	Code           string      `json:"code" jsonschema:"The program's source."`
	Language       string      `json:"language,omitempty" jsonschema:"python (the default), javascript, typescript, bash, c, cpp, go, java or rust."`
	SessionID      string      `json:"session_id,omitempty" jsonschema:"From open_session. Only for python and bash."`
	Stdin          string      `json:"stdin,omitempty" jsonschema:"Its standard input."`
	Files          []inputFile `json:"files,omitempty" jsonschema:"Files to put in its working folder first."`
	TimeoutSeconds float64     `json:"timeout_seconds,omitempty" jsonschema:"How long it may run. Default 30."`
	surroundings
}

// surroundings are chosen for each run, or once for a session.
type surroundings struct {
	Runtime  string   `json:"runtime,omitempty" jsonschema:"An environment from list_packages, if not the language's usual one."`
	MemoryMB int32    `json:"memory_mb,omitempty" jsonschema:"How much memory it may use. Default 1024."`
	Hosts    []string `json:"hosts,omitempty" jsonschema:"Hosts that it may connect to, such as example.com. The operator's policy must allow them."`
}

type inputFile struct {
	Path   string `json:"path" jsonschema:"Relative to the working folder."`
	Text   string `json:"text,omitempty" jsonschema:"The content."`
	Base64 string `json:"base64,omitempty" jsonschema:"The content, if it is not text."`
}

func (t tools) runCode(ctx context.Context, in runCodeInput) (*mcp.CallToolResult, error) {
	job := &sandqv1.Job{
		Code: in.Code, Language: in.Language, SessionId: in.SessionID, Stdin: in.Stdin, Runtime: in.Runtime, Hosts: in.Hosts,
		Limits: &sandqv1.Limits{WallSeconds: in.TimeoutSeconds, MemoryMb: in.MemoryMB}, RequestId: rand.Text(),
	}
	if job.Runtime == "" {
		job.Language = cmp.Or(job.Language, "python")
	}
	if job.SessionId == "" {
		job.Secrets = t.secrets
	}
	for i, file := range in.Files {
		data, err := base64.StdEncoding.DecodeString(file.Base64)
		if err != nil {
			return nil, fmt.Errorf("files[%d].base64: %w", i, err)
		}
		job.Files = append(job.Files, &sandqv1.InputFile{Path: file.Path, Text: file.Text, Data: data})
	}
	execution, err := t.api.SubmitExecution(ctx, job)
	if err != nil {
		return nil, err
	}
	if execution.GetResult() != nil || execution.GetState() == sandqv1.State_AWAITING_APPROVAL {
		return resultOf(execution), nil
	}
	result, err := t.getResult(ctx, getResultInput{ExecutionID: execution.GetId()})
	if ctx.Err() != nil {
		// The user has stopped the call, and the model will never learn the id.
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
		defer stop()
		_, _ = t.api.CancelExecution(ctx, &sandqv1.CancelExecutionRequest{Id: execution.GetId()}) // Else it ends by its own limits.
	} else if err != nil {
		// Told only of the error, the model would run the code a second time.
		return nil, fmt.Errorf("execution %s goes on, so call get_result with that id; waiting for it failed: %s", execution.GetId(), status.Convert(err).Message())
	}
	return result, err
}

var getResultTool = mcp.Tool{
	Name: "get_result", Title: "Wait for a result",
	Description: "Waits for an execution that run_code left running or waiting for a person's approval, and returns its result.",
	Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)},
}

type getResultInput struct {
	ExecutionID string `json:"execution_id" jsonschema:"From run_code."`
}

func (t tools) getResult(ctx context.Context, in getResultInput) (*mcp.CallToolResult, error) {
	execution, err := t.api.WaitExecution(ctx, &sandqv1.WaitExecutionRequest{Id: in.ExecutionID, TimeoutSeconds: patienceSeconds})
	if err != nil {
		return nil, err
	}
	return resultOf(execution), nil
}
