package mcp

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

var openSessionTool = mcp.Tool{
	Name: "open_session", Title: "Open a session",
	Description: "Opens a Python interpreter and a folder that last from one run_code to the next, as in a notebook, and returns the session_id. " +
		"It ends after 15 idle minutes.",
	Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)},
}

func (t tools) openSession(ctx context.Context, in surroundings) (*mcp.CallToolResult, error) {
	session, err := t.api.CreateSession(ctx, &sandqv1.CreateSessionRequest{
		Runtime: in.Runtime, Hosts: in.Hosts, Secrets: t.secrets, Limits: &sandqv1.Limits{MemoryMb: in.MemoryMB}, RequestId: rand.Text(),
	})
	if err != nil {
		return nil, err
	}
	if session.GetState() == sandqv1.SessionState_ENDED {
		return nil, errors.New(session.GetMessage())
	}
	return say("session_id: " + session.GetId()), nil
}

var closeSessionTool = mcp.Tool{
	Name: "close_session", Title: "Close a session",
	Description: "Ends a session that you have finished with. Its variables and files are discarded.",
	Annotations: &mcp.ToolAnnotations{IdempotentHint: true, OpenWorldHint: new(false)},
}

type closeSessionInput struct {
	SessionID string `json:"session_id" jsonschema:"From open_session."`
}

func (t tools) closeSession(ctx context.Context, in closeSessionInput) (*mcp.CallToolResult, error) {
	if _, err := t.api.CloseSession(ctx, &sandqv1.CloseSessionRequest{Id: in.SessionID}); err != nil {
		return nil, err
	}
	return say("The session has ended."), nil
}
