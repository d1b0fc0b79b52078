package audit

// ConnectionAllowed records a connection of a job's, before it is dialled.
type ConnectionAllowed struct {
	Attempt int32 `json:"attempt"`
	// Number counts the attempt's entries of this type and the next, from 1.
	Number int64 `json:"number"`
	// Destination is the HOST:PORT that the job asked for.
	Destination Commitment `json:"destination,omitzero"`
	// Resolved are the addresses that may be dialled for it, with spaces between.
	Resolved Commitment `json:"resolved,omitzero"`
}

// ConnectionRefused records one that the worker's proxy did not make, or a count of them.
type ConnectionRefused struct {
	Attempt int32 `json:"attempt"`
	Number  int64 `json:"number"`
	// Refusal is a fixed word of sandq's.
	Refusal string `json:"refusal"`
	// Count is given in place of a destination, once an attempt has had too many to record each.
	Count       int64      `json:"count,omitempty"`
	Destination Commitment `json:"destination,omitzero"`
	// Resolved is the address that it was refused for, if it was for one.
	Resolved Commitment `json:"resolved,omitzero"`
}

// SecretSet records a new secret, or a new value. Nothing in it depends on the value.
type SecretSet struct {
	By     Actor  `json:"by"`
	Secret string `json:"secret"`
}

// SecretDeleted records the end of a secret.
type SecretDeleted SecretSet

// Type implements Event.
func (ConnectionAllowed) Type() string { return "connection.allowed" }

// Type implements Event.
func (ConnectionRefused) Type() string { return "connection.refused" }

// Type implements Event.
func (SecretSet) Type() string { return "secret.set" }

// Type implements Event.
func (SecretDeleted) Type() string { return "secret.deleted" }
