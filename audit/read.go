package audit

import "github.com/google/uuid"

// TrailRead records a read of the log itself.
type TrailRead struct {
	By     Actor  `json:"by"`
	Method string `json:"method"`
	// Request is what was asked for, as JSON. A filter may quote code, a label or an end user.
	Request Commitment `json:"request,omitzero"`
}

// ExecutionRead records a read of another principal's execution, or of something that it made.
type ExecutionRead struct {
	By     Actor  `json:"by"`
	Method string `json:"method"`
	Owner  string `json:"owner"`
}

// ListRead records a page of a listing, by those of its executions that are other principals'.
type ListRead struct {
	By         Actor       `json:"by"`
	Executions []uuid.UUID `json:"executions"`
}

// BatchRead records a read of the results of another principal's batch.
type BatchRead struct {
	By    Actor     `json:"by"`
	Batch uuid.UUID `json:"batch_id"`
	Owner string    `json:"owner"`
}

// Type implements Event.
func (TrailRead) Type() string { return "audit.read" }

// Type implements Event.
func (ExecutionRead) Type() string { return "execution.read" }

// Type implements Event.
func (ListRead) Type() string { return "list.read" }

// Type implements Event.
func (BatchRead) Type() string { return "batch.read" }
