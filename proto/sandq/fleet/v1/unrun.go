package fleetv1

import sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"

// Unrun is the outcome of a job whose program never ran, or whose end was not seen.
func Unrun(state sandqv1.State, message string) *Outcome {
	return &Outcome{State: state, ExitCode: -1, Message: message}
}
